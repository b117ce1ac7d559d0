package inspect_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
	"github.com/kroute/kroute/resolver/diagnose"
)

const inspectorID = "inspector"

// A site is a lab in fake time, and the settings with which an inspector comes to it.
type site struct {
	*brokerlab.Lab
	t      *testing.T
	config resolver.Config
	// operator prepares the cluster, and shares nothing with the inspector.
	operator *admin.Client
}

func onSite(t *testing.T, cfg brokerlab.Config, test func(s *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(openSite(t, cfg)) })
}

func openSite(t *testing.T, cfg brokerlab.Config) *site {
	cfg.InMemory = true
	s := &site{Lab: labtest.Start(t, cfg), t: t}
	s.config = resolver.Config{Seeds: s.Addrs(), Dial: s.Dial}
	s.operator = s.inspector()
	s.config.ClientID, s.config.ReadOnly = inspectorID, true
	return s
}

// inspector returns a new client, which has cached nothing.
func (s *site) inspector() *admin.Client {
	r, err := resolver.New(s.config)
	s.must(err)
	s.t.Cleanup(r.Close)
	return admin.New(r)
}

func (s *site) must(errs ...error) {
	s.t.Helper()
	if err := resolver.Join(errs...); err != nil {
		s.t.Fatal(err)
	}
}

// topic creates a topic with a list of replicas for each partition.
func (s *site) topic(name string, minISR int, replicas ...[]int32) {
	s.t.Helper()
	configs := map[string]*string{"min.insync.replicas": new(fmt.Sprint(minISR))}
	_, err := s.operator.CreateTopicsWith(s.t.Context(), admin.TopicSpec{Replicas: replicas, Configs: configs}, name)
	s.must(err)
}

// requests returns what inspectors have sent.
func (s *site) requests() []brokerlab.Entry {
	return slices.DeleteFunc(s.Journal(), func(e brokerlab.Entry) bool { return e.ClientID != inspectorID })
}

// wantFindings checks each finding's "severity cause subject", and that their text has each of says.
func (s *site) wantFindings(findings []diagnose.Finding, want []string, says ...string) {
	s.t.Helper()
	var got []string
	for _, f := range findings {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Cause, " ", f.Subject))
	}
	if !slices.Equal(got, want) {
		s.t.Errorf("got %q, want %q\n%v", got, want, findings)
	}
	for _, words := range says {
		if !strings.Contains(fmt.Sprint(findings), words) {
			s.t.Errorf("%q is not in %v", words, findings)
		}
	}
}

func on(brokers ...int32) []int32 { return brokers }

func twoDisks() map[string]string { return map[string]string{"log.dirs": "/a,/b"} }
