package conformance

import (
	"errors"
	"flag"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/brokerlab/scenario"
)

var picture = flag.String("picture", "", "write a picture of the lab's page to this `file`")

func serveDemo(t *testing.T, cfg brokerlab.Config) (*scenario.Running, *labhttp.Server) {
	lab, err := scenario.Start(t.Context(), "demo", cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(lab.Close)
	server, err := labhttp.Serve(lab.Lab, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return lab, server
}

func TestLabPage(t *testing.T) {
	lab, server := serveDemo(t, brokerlab.Config{})
	b := newBrowser(t)
	b.do("Page.navigate", browserParams{"url": server.URL()})
	b.await("the brokers", `document.querySelectorAll(".broker.running").length === 3`)
	b.await("leaders and coordinators",
		`["orders×2", "billing"].every(name => document.querySelector("#brokers").textContent.includes(name))`)
	b.await("the pipeline", `/[1-9]\d* Fetch/.test(document.querySelector("#pipeline").textContent)`)
	b.await("the graph", `[...document.querySelectorAll("#graph rect.stage2")].some(bar => bar.getBBox().height > 0)`)

	// Markup in a group's name and in a client's id stays text.
	const markup = `<img src=x onerror=document.title=1>`
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 1, -1)
	if err := newKadm(t, lab.Addrs()).CommitAllOffsets(patientContext(t), markup, offsets); err != nil {
		t.Fatal(err)
	}
	coordinator, err := lab.Coordinator("billing")
	if err != nil {
		t.Fatal(err)
	}
	wrong := newKgo(t, []string{lab.Addr(coordinator%3 + 1)}, kgo.ClientID(markup)).SeedBrokers()[0]
	if _, err := wrong.Request(patientContext(t), &kmsg.HeartbeatRequest{Group: "billing"}); err != nil {
		t.Fatal(err)
	}
	b.await("the names",
		`["#brokers", "#misroutes"].every(id => document.querySelector(id).textContent.includes("`+markup+`"))`)
	if !b.holds(`document.images.length === 0 &&
		document.querySelector("#misroutes").textContent.includes("NOT_COORDINATOR")`) {
		t.Error("a name became an element, or the misroute lacks its code")
	}

	for _, status := range []string{"stopped", "running"} {
		b.await("the button", `document.querySelector("#broker-2 button").ariaDisabled !== "true"`)
		b.holds(`document.querySelector("#broker-2 button").click()`)
		b.await("broker 2 to be "+status, `document.querySelector("#broker-2 .status").textContent === "`+status+`"`)
		if running := lab.Brokers()[1].Running; running != (status == "running") {
			t.Errorf("the page says %s, and in the lab running is %t", status, running)
		}
	}

	b.do("Emulation.setDeviceMetricsOverride", browserParams{
		"width": 400, "height": 800, "deviceScaleFactor": 1, "mobile": false,
	})
	b.await("a narrow layout", `innerWidth === 400 && document.documentElement.scrollWidth <= 400`)
	if len(b.complaints) > 0 {
		t.Errorf("the console has %q", b.complaints)
	}
	server.Close()
	b.await("a notice that the lab is gone", `document.querySelector("#notice").checkVisibility()`)
}

// TestLabPicture makes docs/lab.png: a minute of the demo under load, with a slow follower, a coordinator
// and a leader that move, and then slow handlers.
func TestLabPicture(t *testing.T) {
	if *picture == "" {
		t.Skip("needs -picture")
	}
	lab, server := serveDemo(t, brokerlab.Config{Settings: map[string]string{"num.io.threads": "4"}})
	done := make(chan error, 1)
	go func() {
		load := scenario.Load{
			Records: 1e7, Duration: 40 * time.Second, RecordSize: 10, Producers: 6, Batch: 1, Patience: patience,
		}
		_, err := load.Run(t.Context(), lab.Addrs())
		load.Duration, load.Producers, load.LeaderAck = 28*time.Second, 64, true
		_, laterErr := load.Run(t.Context(), lab.Addrs())
		done <- errors.Join(err, laterErr)
	}()
	after := func(seconds time.Duration, control func(id int32) error, ids ...int32) {
		time.Sleep(seconds * time.Second)
		for _, id := range ids {
			if err := control(id); err != nil {
				t.Fatal(err)
			}
		}
	}
	slow := func(stage brokerlab.Stage, d time.Duration) func(int32) error {
		return func(id int32) error { return lab.SlowStage(id, stage, d) }
	}
	after(0, slow(brokerlab.StageHandler, 2*time.Millisecond), 1, 2, 3)
	after(0, slow(brokerlab.StageSend, time.Millisecond), 1, 2, 3)
	b := newBrowser(t)
	b.do("Emulation.setDeviceMetricsOverride", browserParams{
		"width": 1200, "height": 600, "deviceScaleFactor": 1.5, "mobile": false,
	})
	b.do("Page.navigate", browserParams{"url": server.URL()})
	after(14, func(id int32) error { return lab.DelayReplication(id, 40*time.Millisecond) }, 3)
	after(12, func(id int32) error { return lab.DelayReplication(id, 0) }, 3)
	after(4, func(id int32) error { return lab.MoveCoordinator("billing", id) }, 2)
	after(4, func(id int32) error { return lab.MoveLeader("orders", 1, id) }, 3)
	after(6, slow(brokerlab.StageHandler, 14*time.Millisecond), 2)
	after(20, nil)
	b.await("a queue", `document.querySelectorAll("#pipeline .stage0 b")[1].textContent > 4`)
	b.screenshot(*picture)
	if err := <-done; err != nil {
		t.Fatal(err)
	}
}
