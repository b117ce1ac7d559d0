package conformance

import (
	"errors"
	"flag"
	"fmt"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labhttp"
	"github.com/kroute/kroute/brokerlab/labtest"
)

var layouts = flag.String("layouts", "", "write pictures of the lab's page at each tested width to this `directory`")

// A labPage is a browser that shows a lab.
type labPage struct {
	*browser
	lab    *brokerlab.Lab
	server *labhttp.Server
}

func (p *labPage) must(errs ...error) {
	p.t.Helper()
	if err := errors.Join(errs...); err != nil {
		p.t.Fatal(err)
	}
}

// serve starts a lab with a topic of one replica on each broker, and its page on a port.
func (p *labPage) serve(brokers int32, port int) {
	p.lab = labtest.Start(p.t, brokerlab.Config{
		Brokers: int(brokers), Topics: []brokerlab.Topic{{Name: "orders", Partitions: brokers}},
		Settings: map[string]string{"broker.session.timeout.ms": "100", "log.dirs": "/a,/b"},
	})
	var err error
	p.server, err = labhttp.Serve(p.lab, port)
	p.must(err)
	p.t.Cleanup(p.server.Close)
}

// shows waits until the element with a selector is visible and holds each text.
func (p *labPage) shows(selector string, texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.await(text+" in "+selector, fmt.Sprintf(
			`[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))`,
			selector, text))
	}
}

// commit makes a group exist.
func (p *labPage) commit(group string) {
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 0, -1)
	p.must(newKadm(p.t, p.lab.Addrs()).CommitAllOffsets(patientContext(p.t), group, offsets))
}

func TestLabPageCases(t *testing.T) {
	b := newBrowser(t)
	for name, check := range map[string]func(*labPage){
		"cards follow a smaller lab": checkSmallerLab,
		"nothing is cut":             checkNothingIsCut,
		"a double click":             checkDoubleClick,
		"a silent lab":               checkSilentLab,
		"troubles are shown":         checkTroubles,
	} {
		t.Run(name, func(t *testing.T) {
			b.t = t
			p := &labPage{browser: b}
			p.serve(5, 0)
			p.do("Page.navigate", browserParams{"url": p.server.URL()})
			p.resize(1280, 600)
			p.shows("#bootstrap", p.lab.Addr(5))
			check(p)
		})
	}
}

func checkSmallerLab(p *labPage) {
	p.must(p.lab.MoveController(5))
	p.shows("#broker-5 .controller", "controller")
	address, err := url.Parse(p.server.URL())
	p.must(err)
	port, err := strconv.Atoi(address.Port())
	p.must(err)
	p.server.Close()
	p.serve(2, port)
	p.await("two cards and one controller", `document.querySelectorAll(".broker").length === 2 &&
		document.querySelectorAll(".controller:not([hidden])").length === 1`)
}

// cutElements lists what reaches beyond its panel, its graph or its own box.
const cutElements = `[...document.querySelectorAll("header *, .panel *")].filter(e => {
	const frame = (e.closest("svg:has(text)") ?? e.closest(".panel") ?? document.body).getBoundingClientRect();
	const box = e.getBoundingClientRect();
	return box.width > 0 && (box.left < frame.left - 1 || box.right > Math.min(frame.right, innerWidth) + 1 ||
		e instanceof HTMLElement && e.clientWidth > 0 && e.scrollWidth > e.clientWidth + 1);
}).map(e => e.tagName + ": " + e.textContent.slice(0, 30)).join("; ")`

func checkNothingIsCut(p *labPage) {
	long := strings.Repeat("long_name_", 20)
	p.must(p.lab.CreateTopic(long, 1, 1, nil), p.lab.SlowStage(1, brokerlab.StageSend, time.Millisecond))
	p.commit(long)
	coordinator, err := p.lab.Coordinator(long)
	p.must(err)
	wrong := coordinator%5 + 1
	lost := newKgo(p.t, []string{p.lab.Addr(wrong)}, kgo.ClientID(long)).SeedBrokers()[0]
	_, err = lost.Request(patientContext(p.t), &kmsg.HeartbeatRequest{Group: long})
	p.must(err, p.lab.StopBroker(5))
	p.shows("#misroutes",
		fmt.Sprintf("Heartbeat reached broker %d for group %s, which is on broker %d", wrong, long, coordinator))
	p.shows(".coordinates", long)
	p.shows("#broker-5 button", "Start")

	for _, width := range []int{375, 900, 1101, 1280} {
		p.resize(width, 600)
		for _, ms := range []float64{0.3, 3_900, 12_000, 3_600_000} {
			// No test waits for a request that slow, so the graph is given its points.
			graph := fmt.Sprintf(`drawGraph([{requests: 1, stages_ms: [0, %g, 0, 0, 0]}], 60)`, ms)
			if cut := p.text("(" + graph + ", " + cutElements + ")"); cut != "" {
				p.t.Errorf("at %d px and %g ms, these are cut: %s", width, ms, cut)
			}
		}
		if *layouts != "" {
			p.screenshot(filepath.Join(*layouts, fmt.Sprint(width, ".png")))
		}
	}

	// A selection lasts through the polls, so a name can be copied.
	p.text(`getSelection().selectAllChildren(document.querySelector(".coordinates .chip"))`)
	p.must(p.lab.SlowStage(1, brokerlab.StageSend, 2*time.Millisecond))
	p.shows("#broker-1 .faults", "2ms")
	if got := p.text("getSelection()"); got != long {
		p.t.Errorf("the selection is %q", got)
	}
}

func checkDoubleClick(p *labPage) {
	const button = `document.querySelector("#broker-2 button")`
	middle := func(axis, size string) float64 {
		at, err := strconv.ParseFloat(p.text(fmt.Sprintf("(box => box.%s + box.%s / 2)(%s.getBoundingClientRect())",
			axis, size, button)), 64)
		p.must(err)
		return at
	}
	// The second click comes when the button says Start already, as it does on a fast machine.
	for count := 1; count <= 2; count++ {
		x, y := middle("x", "width"), middle("y", "height")
		for _, kind := range []string{"mousePressed", "mouseReleased"} {
			p.do("Input.dispatchMouseEvent",
				browserParams{"type": kind, "x": x, "y": y, "button": "left", "clickCount": count})
		}
		p.await("the button to be ready", button+`.ariaDisabled === "false"`)
	}
	if p.lab.Brokers()[1].Running || !p.holds("document.activeElement === "+button) {
		p.t.Errorf("the broker runs, or the focus went to %s", p.text("document.activeElement.tagName"))
	}
	p.do("Input.dispatchKeyEvent", browserParams{
		"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13,
	})
	p.shows("#broker-2 .status", "running")
	if !p.holds("document.activeElement === " + button) {
		p.t.Error("the button lost the focus after Enter")
	}
}

func checkSilentLab(p *labPage) {
	const inView = `(n => n.checkVisibility() && n.getBoundingClientRect().top >= 0 &&
		n.getBoundingClientRect().bottom <= innerHeight)(document.querySelector("#notice"))`
	p.resize(375, 600)
	p.await("the end of the page", `(scrollTo(0, 1e5), scrollY > 600)`)
	// The browser holds each request, as a suspended process would.
	p.do("Fetch.enable", nil)
	p.await("a notice about a suspended lab", inView)
	if !p.holds("POLL_MS + PATIENCE_MS < 3000") {
		p.t.Error("the notice may take 3 s or more")
	}
	p.do("Fetch.disable", nil)
	p.await("the notice to go", `document.querySelector("#notice").hidden`)
	p.server.Close()
	p.await("a notice about an ended lab", inView)
}

func checkTroubles(p *labPage) {
	p.commit("billing")
	hung, err := p.lab.Coordinator("billing")
	p.must(err)
	client := newKgo(p.t, p.lab.Addrs(), kgo.TransactionalID("payments"), kgo.DefaultProduceTopic("orders"))
	p.must(client.BeginTransaction(), client.ProduceSync(patientContext(p.t), kgo.StringRecord("v")).FirstErr())
	p.shows(".transactions", "payments")
	p.shows(fmt.Sprintf("#broker-%d .coordinates", hung), "billing")

	slow := hung%5 + 1
	p.must(p.lab.HangBroker(hung), p.lab.SlowStage(slow, brokerlab.StageHandler, 3*time.Millisecond))
	p.lab.Inject(brokerlab.Fault{Topic: "refunds", Drop: true})
	p.shows(fmt.Sprintf("#broker-%d .coordinates", hung), "nothing")
	p.shows(".coordinates", "billing")
	p.shows("#offline", fmt.Sprint("orders/", hung-1))
	p.shows("#injected", "topic=refunds drop=true")
	p.must(p.lab.PauseReplication(slow), p.lab.FailDisk(slow, "/b"))
	p.shows(fmt.Sprintf("#broker-%d .faults", slow), "handler slowed by 3ms", "replication paused", "/b failed")
}
