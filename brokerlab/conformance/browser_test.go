package conformance

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"
)

// A browser is one tab of headless Chromium, driven through the DevTools protocol on a pair of pipes.
type browser struct {
	t        *testing.T
	requests *os.File
	replies  *bufio.Reader
	session  string
	lastID   int
	// complaints holds uncaught exceptions, and the errors that the console would show.
	complaints []string
}

type browserParams map[string]any

func newBrowser(t *testing.T) *browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("the page is tested in Chromium, which must be on PATH: %v", err)
	}
	profile, err := os.MkdirTemp("", "kroute-chromium")
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(path, "--headless", "--disable-gpu",
		"--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--hide-scrollbars",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--remote-debugging-pipe", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox") // it refuses to run as root otherwise
	}
	theirIn, requests, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	replies, theirOut, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	theirIn.Close()
	theirOut.Close()
	stuck := time.AfterFunc(3*patience, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() {
		requests.Close() // which makes it exit
		stuck.Reset(10 * time.Second)
		_ = cmd.Wait()
		stuck.Stop()
		replies.Close()
		os.RemoveAll(profile) // not t.TempDir: its children may still be writing there
	})

	b := &browser{t: t, requests: requests, replies: bufio.NewReader(replies)}
	tab := browserCall[struct{ TargetID string }](b, "Target.createTarget", browserParams{"url": "about:blank"})
	b.session = browserCall[struct{ SessionID string }](b, "Target.attachToTarget",
		browserParams{"targetId": tab.TargetID, "flatten": true}).SessionID
	b.do("Runtime.enable", nil)
	b.do("Log.enable", nil)
	return b
}

func (b *browser) do(method string, params browserParams) { browserCall[struct{}](b, method, params) }

func browserCall[R any](b *browser, method string, params browserParams) (result R) {
	b.t.Helper()
	b.lastID++
	request, err := json.Marshal(struct {
		ID      int           `json:"id"`
		Session string        `json:"sessionId,omitempty"`
		Method  string        `json:"method"`
		Params  browserParams `json:"params,omitempty"`
	}{b.lastID, b.session, method, params})
	if err == nil {
		_, err = b.requests.Write(append(request, 0))
	}
	for err == nil {
		var frame []byte
		if frame, err = b.replies.ReadBytes(0); err != nil {
			break
		}
		var message struct {
			ID            int
			Method        string
			Params        struct{ Entry struct{ Level string } }
			Result, Error json.RawMessage
		}
		switch err = json.Unmarshal(frame[:len(frame)-1], &message); {
		case message.Method == "Runtime.exceptionThrown" || message.Params.Entry.Level == "error":
			b.complaints = append(b.complaints, string(frame))
		case message.Error != nil:
			err = fmt.Errorf("%s", message.Error)
		case message.ID == b.lastID:
			if err = json.Unmarshal(message.Result, &result); err == nil {
				return result
			}
		}
	}
	b.t.Fatalf("%s: %v", method, err)
	return result
}

// holds evaluates a JavaScript condition in the page. One that throws does not hold.
func (b *browser) holds(condition string) bool {
	type answer struct{ Result struct{ Value bool } }
	return browserCall[answer](b, "Runtime.evaluate",
		browserParams{"expression": "Boolean(" + condition + ")", "returnByValue": true}).Result.Value
}

func (b *browser) await(what, condition string) {
	b.t.Helper()
	eventually(b.t, what, func() error {
		if !b.holds(condition) {
			return fmt.Errorf("%s does not hold; the console has %q", condition, b.complaints)
		}
		return nil
	})
}

func (b *browser) resize(width, height int) {
	b.do("Emulation.setDeviceMetricsOverride", browserParams{
		"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false,
	})
	b.await("the new size", fmt.Sprint("innerWidth === ", width))
}

// text evaluates a JavaScript expression in the page, and returns its value as a string.
func (b *browser) text(expression string) string {
	type answer struct{ Result struct{ Value string } }
	return browserCall[answer](b, "Runtime.evaluate",
		browserParams{"expression": "String(" + expression + ")", "returnByValue": true}).Result.Value
}

// screenshot writes the whole page to a PNG file.
func (b *browser) screenshot(path string) {
	whole := browserCall[struct{ CSSContentSize browserParams }](b, "Page.getLayoutMetrics", nil).CSSContentSize
	whole["scale"] = 1
	png := browserCall[struct{ Data []byte }](b, "Page.captureScreenshot",
		browserParams{"clip": whole, "captureBeyondViewport": true}).Data
	if err := os.WriteFile(path, png, 0o644); err != nil {
		b.t.Fatal(err)
	}
}
