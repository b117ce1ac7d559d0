package brokerlab_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/internal/wiretest"
)

func TestFeaturesStartAsTheReleaseAndTheCapsAllow(t *testing.T) {
	for want, cfg := range map[string]brokerlab.Config{
		"eligible=1 group=1 metadata=33 share=2 transaction=2": {KRaft: true},
		"group=1 metadata=33 share=2 transaction=2":            {},
		"group=1 metadata=30 share=1 transaction=2":            {Release: "4.3"},
		"group=1 metadata=29 share=1 transaction=2":            {Release: "4.2"},
		"group=1 metadata=27 transaction=2":                    {Release: "4.1"},
		"group=1 metadata=25 transaction=2":                    {KRaft: true, Release: "4.0"},
		"metadata=21":                                          {KRaft: true, Release: "3.9"},

		"group=1 metadata=22":                       {Features: map[string]int16{"metadata.version": 22}},
		"group=1 metadata=33 share=2":               {Features: map[string]int16{"transaction.version": 0}},
		"group=1 metadata=33 share=2 transaction=1": {MaxVersions: map[kmsg.Key]int16{kmsg.Produce: 11}},
	} {
		wiretest.Run(t, cfg, func(t *testing.T, lab wiretest.Lab) {
			req := kmsg.NewPtrApiVersionsRequest()
			req.Version, req.ClientSoftwareName, req.ClientSoftwareVersion = 3, "test", "1"
			var got []string
			for _, f := range wiretest.Ask[*kmsg.ApiVersionsResponse](lab.Connect(1), req).FinalizedFeatures {
				name, _, _ := strings.Cut(f.Name, ".")
				got = append(got, fmt.Sprint(name, "=", f.MaxVersionLevel))
			}
			wiretest.Want(t, "levels", strings.Join(got, " "), want)
		})
	}
}

func TestConsumerGroupsNeedGroupVersion1(t *testing.T) {
	wiretest.Run(t, brokerlab.Config{Release: "3.9"}, func(t *testing.T, lab wiretest.Lab) {
		beat := wiretest.Ask[*kmsg.ConsumerGroupHeartbeatResponse](lab.Connect(1),
			&kmsg.ConsumerGroupHeartbeatRequest{Group: "g"})
		wiretest.Want(t, "heartbeat", beat.ErrorCode, kerr.UnsupportedVersion.Code)
		describe := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"g"}}
		described := wiretest.Ask[*kmsg.ConsumerGroupDescribeResponse](lab.Connect(1), describe).Groups[0]
		wiretest.Want(t, "describe", described.ErrorCode, kerr.UnsupportedVersion.Code)
	})
}
