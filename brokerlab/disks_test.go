package brokerlab_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/record"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
)

// twoDisks gives each broker the directories /a and /b. Its first replica goes into /a.
func twoDisks() brokerlab.Config {
	return brokerlab.Config{KRaft: true, Settings: map[string]string{"log.dirs": "/a,/b"}}
}

func logDirs(lab wiretest.Lab, id int32) []kmsg.DescribeLogDirsResponseDir {
	req := &kmsg.DescribeLogDirsRequest{Version: 5}
	return wiretest.Ask[*kmsg.DescribeLogDirsResponse](lab.Connect(id), req).Dirs
}

// wantPartition checks the test's partition as DescribeTopicPartitions shows it.
func wantPartition(t *testing.T, lab wiretest.Lab, askBroker int32, want string) {
	t.Helper()
	lab.Partition()
	req := &kmsg.DescribeTopicPartitionsRequest{ResponsePartitionLimit: 1}
	p := wiretest.Ask[*kmsg.DescribeTopicPartitionsResponse](lab.Connect(askBroker), req).Topics[0].Partitions[0]
	got := fmt.Sprintf("leader %d isr %v elr %v last %v offline %v",
		p.LeaderID, p.ISR, p.EligibleLeaderReplicas, p.LastKnownELR, p.OfflineReplicas)
	wiretest.Want(t, "the partition", got, want)
}

func TestAFailedDirectoryTakesOnlyItsReplicasOffline(t *testing.T) {
	wiretest.Run(t, twoDisks(), func(t *testing.T, lab wiretest.Lab) {
		lab.Create(3)
		lab.Must(lab.CreateTopic("unharmed", 1, 3, nil))
		lab.Connect(1).Store(-1, "before")
		lab.Must(lab.FailDisk(1, "/a"))
		wantPartition(t, lab, 1, "leader 2 isr [2 3] elr [] last [] offline [1]")
		unharmed, _ := lab.Topic("unharmed")
		wiretest.Want(t, "replicas in sync in the other directory", len(unharmed.Partitions[0].ISR), 3)

		dirs := logDirs(lab, 1)
		wiretest.WantCode(t, dirs[0].ErrorCode, kerr.KafkaStorageError)
		wiretest.Want(t, "topics in each directory", fmt.Sprint(len(dirs[0].Topics), len(dirs[1].Topics)), "0 1")
		refused := lab.Connect(1).Produce(1, wiretest.Batch(record.NoProducer(), "lost"))
		wiretest.WantCode(t, refused.ErrorCode, kerr.KafkaStorageError)
		start := time.Now()
		lab.Connect(2).Store(-1, "after")
		wiretest.Want(t, "the wait for the failed follower", time.Since(start), 0)

		lab.Must(lab.StopBroker(1))
		lab.Must(lab.StartBroker(1))
		lab.Sync()
		wantPartition(t, lab, 1, "leader 2 isr [2 3] elr [] last [] offline [1]")

		lab.Must(lab.RepairDisk(1, "/a"))
		lab.Sync()
		lab.Must(lab.MoveLeader(wiretest.Topic, 0, 1))
		lab.Partition()
		wiretest.Want(t, "records", fmt.Sprint(lab.Connect(1).Values(0)), "[before after]")
	})
}

func TestABrokerCannotRunWithoutADirectory(t *testing.T) {
	wiretest.Run(t, twoDisks(), func(t *testing.T, lab wiretest.Lab) {
		lab.Must(lab.FailDisk(2, "/a"))
		lab.Must(lab.FailDisk(2, "/b"))
		wiretest.Want(t, "running", lab.Broker(2).Running, false)
		for cause, err := range map[string]error{
			"directories have failed": lab.StartBroker(2),
			"log.dirs are /a,/b":      lab.FailDisk(1, "/c"),
			"cannot have 5 bytes":     lab.SizeDisk(1, "/a", 5, 6),
		} {
			if err == nil || !strings.Contains(err.Error(), cause) {
				t.Errorf("got %v, want an error with %q", err, cause)
			}
		}
		lab.Must(lab.RepairDisk(2, "/b"))
		wiretest.Want(t, "running", lab.Broker(2).Running, true)
	})
}

func TestAVolumeFillsAndThenFails(t *testing.T) {
	wiretest.Run(t, twoDisks(), func(t *testing.T, lab wiretest.Lab) {
		lab.Create(1)
		lab.Must(lab.SizeDisk(1, "/a", 10_000, 9_000))
		lab.Connect(1).Store(1, "small")
		dir := logDirs(lab, 1)[0]
		wiretest.Want(t, "total", dir.TotalBytes, 10_000)
		wiretest.Want(t, "usable", dir.UsableBytes, 1_000-lab.Partition().Size)

		lab.Connect(1).Produce(1, wiretest.Batch(record.NoProducer(), strings.Repeat("x", 1_000)))
		wantPartition(t, lab, 1, "leader -1 isr [] elr [1] last [1] offline [1]")
	})
}

func TestOnlyAnEligibleReplicaLeadsAnEmptyISR(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{Brokers: 4, KRaft: true}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(3, "min.insync.replicas", "2")
		lab.Connect(1).Store(-1, "committed")
		lab.Must(lab.StopBroker(3))
		wantPartition(t, lab, 4, "leader 1 isr [1 2] elr [] last [] offline [3]")
		lab.Must(lab.StopBroker(2))
		wantPartition(t, lab, 4, "leader 1 isr [1] elr [2] last [] offline [2 3]")
		lab.Must(lab.StopBroker(1))
		lab.Must(lab.StartBroker(3))
		wantPartition(t, lab, 4, "leader -1 isr [] elr [1 2] last [1] offline [1 2]")
		lab.Must(lab.StartBroker(2))
		lab.Sync()
		wantPartition(t, lab, 4, "leader 2 isr [2 3] elr [] last [] offline [1]")
		wiretest.Want(t, "records", fmt.Sprint(lab.Connect(2).Values(0)), "[committed]")
	})
}

func TestACrashedReplicaIsNotEligibleButTheLastLeaderIs(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{KRaft: true}, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(2, "min.insync.replicas", "3") // the effective minimum is 2
		for _, id := range []int32{2, 1} {
			lab.Must(lab.KillBroker(id))
			time.Sleep(10 * time.Second)
		}
		lab.Must(lab.StartBroker(2))
		wantPartition(t, lab, 3, "leader -1 isr [] elr [1] last [1] offline [1]")
		lab.Must(lab.StartBroker(1))
		lab.Sync()
		wantPartition(t, lab, 3, "leader 1 isr [1 2] elr [] last [] offline []")
	})
}

func TestWithoutELRTheLastReplicaStaysInSync(t *testing.T) {
	cfg := brokerlab.Config{KRaft: true, Features: map[string]int16{"eligible.leader.replicas.version": 0}}
	wiretest.Run(t, cfg, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(1)
		lab.Must(lab.StopBroker(1))
		wantPartition(t, lab, 2, "leader -1 isr [1] elr [] last [] offline [1]")
	})
}

func TestCordonsSteerNewReplicas(t *testing.T) {
	cfg := twoDisks()
	cfg.BrokerSettings = map[int32]map[string]string{1: {"cordoned.log.dirs": "/a"}, 2: {"cordoned.log.dirs": "*"}}
	wiretest.Run(t, cfg, func(t *testing.T, lab wiretest.Lab) {
		lab.Create(2)
		wiretest.Want(t, "replicas", fmt.Sprint(lab.Partition().Replicas), "[1 3]")
		dirs := logDirs(lab, 1)
		wiretest.Want(t, "cordons", fmt.Sprint(dirs[0].IsCordoned, dirs[1].IsCordoned), "true false")
		wiretest.Want(t, "topics in the open directory", len(dirs[1].Topics), 1)
	})
}

func TestTheQuorumShowsAHungVoterAtOnce(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{KRaft: true}, func(t *testing.T, lab wiretest.Lab) {
		lab.Must(lab.HangBroker(1))
		time.Sleep(time.Second)
		req := &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{
			{Topic: "__cluster_metadata", Partitions: make([]kmsg.DescribeQuorumRequestTopicPartition, 1)},
		}}
		silences := func() string {
			quorum := wiretest.Ask[*kmsg.DescribeQuorumResponse](lab.Connect(3), req).Topics[0].Partitions[0]
			text := fmt.Sprint("leader ", quorum.LeaderID)
			for _, voter := range quorum.CurrentVoters {
				text += fmt.Sprint(" ", time.Since(time.UnixMilli(voter.LastFetchTimestamp)))
			}
			return text
		}
		wiretest.Want(t, "the quorum", silences(), "leader 2 1s 0s 0s")
		lab.Must(lab.ResumeBroker(1))
		wiretest.Want(t, "the quorum", silences(), "leader 2 0s 0s 0s")
	})
}
