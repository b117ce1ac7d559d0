package labhttp

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strings"
)

var (
	//go:embed page.html
	pageHTML string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string
)

// page serves the three files as one. Its policy lets only that style and that script run, and lets
// the page talk only to this server.
func page() http.Handler {
	// A browser hashes the text after it has normalised line ends, which a checkout may have changed.
	style, script := strings.ReplaceAll(pageStyle, "\r", ""), strings.ReplaceAll(pageScript, "\r", "")
	html := strings.NewReplacer("/* page.css */", style, "/* page.js */", script).Replace(pageHTML)
	policy := fmt.Sprintf("default-src 'none'; style-src %s; script-src %s; "+
		"connect-src 'self'; img-src data:; frame-ancestors 'none'",
		hashSource(style), hashSource(script))
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		w.Header().Set("Content-Security-Policy", policy)
		_, _ = io.WriteString(w, html) // the client may have gone
	})
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
