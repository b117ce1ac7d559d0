package conformance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/kroute/kroute/brokerlab/conformance/kafka"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// TestAdminAsAUser needs logins and tokens, and so a cluster of its own.
func TestAdminAsAUser(t *testing.T) {
	const listener = "listener.name.users."
	c := ownCluster(t, kafka.Config{
		Nodes: 1, Authorizer: true, Listeners: map[string]string{"USERS": "SASL_PLAINTEXT"},
		Properties: map[string]string{
			"broker.session.timeout.ms":          "60000",
			"delegation.token.secret.key":        "not-a-secret",
			listener + "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256",
			listener + "plain.sasl.jaas.config": securityPackage +
				"plain.PlainLoginModule required user_alice=alice user_bob=bob user_carol=carol;",
			listener + "scram-sha-256.sasl.jaas.config": securityPackage + "scram.ScramLoginModule required;",
		},
	})
	if err := c.AwaitCoordinators(patientContext(t)); err != nil {
		t.Fatal(err)
	}
	t.Run("a hidden transaction is not hanging", func(t *testing.T) { checkHiddenTransaction(newAdminRig(t, c)) })
	t.Run("a restricted user is denied once", func(t *testing.T) { checkFewDenials(newAdminRig(t, c)) })
	t.Run("a dry run needs the rights of the write", func(t *testing.T) { checkDryRunRights(newAdminRig(t, c)) })
	t.Run("tokens", func(t *testing.T) { checkTokens(newAdminRig(t, c)) })
}

// grant allows a user an operation. A name that ends in "-" is a prefix.
func (r adminRig) grant(user string, op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) admin.ACL {
	r.Helper()
	rule := admin.ACL{
		Type: kind, Name: name, Pattern: kadm.ACLPatternLiteral,
		Principal: "User:" + user, Host: "*", Operation: op, Permission: kmsg.ACLPermissionTypeAllow,
	}
	if strings.HasSuffix(name, "-") {
		rule.Pattern = kadm.ACLPatternPrefixed
	}
	r.must(errorOf(r.CreateACLs(r.Context(), rule)))
	return rule
}

func (r adminRig) configOf(user string) resolver.Config {
	return resolver.Config{
		Seeds: r.cluster.ListenerAddrs("USERS"), SASL: plain.Auth{User: user, Pass: user}.AsMechanism(),
		Timeout: patience,
	}
}

// krouteAs runs a command as a user.
func (r adminRig) krouteAs(user string, args ...string) krouteRun {
	r.Helper()
	file := filepath.Join(r.TempDir(), "user.properties")
	properties := "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.username=%s\nsasl.password=%[1]s\n"
	r.must(os.WriteFile(file, fmt.Appendf(nil, properties, user), 0o600))
	address := r.cluster.ListenerAddrs("USERS")[0]
	return runKroute(r.T, append([]string{"-b", address, "--command-config", file, "--timeout", "1m"}, args...)...)
}

func checkHiddenTransaction(r adminRig) {
	topic := newTopic(r.T, r.cluster, 1, 1)
	r.openTransaction("live", topic)
	r.grant("alice", kadm.OpAlter, kmsg.ACLResourceTypeCluster, "kafka-cluster")
	r.grant("alice", kadm.OpRead, kmsg.ACLResourceTypeTopic, "*")
	wantVerdict := func(want admin.TransactionVerdict) {
		r.Helper()
		alice := admin.New(newResolver(r.T, r.configOf("alice")))
		open, err := alice.CheckOpenTransactions(r.Context(), kadm.TopicsSet{topic: nil})
		if len(open) != 1 || open[0].Verdict != want || (err != nil) != (want == admin.TransactionCannotTell) {
			r.Fatalf("got %+v, %v; want the verdict %d", open, err, want)
		}
	}
	wantVerdict(admin.TransactionCannotTell)
	abort := r.krouteAs("alice", "abort-transaction", topic+":0", "--start-offset", "0", "--yes")
	if abort.Exit != 1 || !strings.Contains(abort.Stderr, "cannot tell") || !strings.Contains(abort.Stderr, "--force") {
		r.Errorf("aborting gave %+v", abort)
	}
	find := r.krouteAs("alice", "find-hanging-transactions", topic, "--max-transaction-timeout", "0", "-o", "json")
	if report := decodeReport[struct{}](r.T, find); report.Complete || len(report.Results) > 0 {
		r.Errorf("looking for hanging transactions gave %+v", find)
	}

	rule := r.grant("alice", kadm.OpDescribe, kmsg.ACLResourceTypeTransactionalId, "*")
	wantVerdict(admin.TransactionRunning)
	rule.Name = "live"
	rule.Permission = kmsg.ACLPermissionTypeDeny
	r.must(errorOf(r.CreateACLs(r.Context(), rule)))
	wantVerdict(admin.TransactionCannotTell)
}

func checkFewDenials(r adminRig) {
	topic := newTopic(r.T, r.cluster, 1, 1)
	commitPositions(r.T, r.cluster, "team-a", topic, 0)
	r.grant("bob", kadm.OpDescribe, kmsg.ACLResourceTypeTopic, "*")
	r.grant("bob", kadm.OpDescribe, kmsg.ACLResourceTypeGroup, "team-")
	var denials atomic.Int32
	cfg := r.configOf("bob")
	cfg.OnAttempt = func(a resolver.Attempt) {
		// The one group is empty and listed with its coordinator, so these can only be about made-up ids.
		if a.Key == kmsg.DescribeGroups || a.Key == kmsg.FindCoordinator && !a.Lookup {
			denials.Add(int32(len(a.Items)))
		}
	}
	bob := admin.New(newResolver(r.T, cfg))
	for range 3 {
		if groups, err := bob.Lag(r.Context()); err != nil || len(groups) != 1 {
			r.Fatalf("got %+v, %v", groups, err)
		}
	}
	if denials.Load() != 1 {
		r.Errorf("%d made-up ids were sent", denials.Load())
	}
}

func checkTokens(r adminRig) {
	type row struct {
		ID       string `json:"token_id"`
		HMAC     string
		Owner    string
		Renewers []string
		Expires  int64 `json:"expiry_timestamp"`
	}
	run := func(user string, args ...string) (rows []row, printed string) {
		r.Helper()
		result := r.krouteAs(user, append([]string{"-o", "json", "--explain"}, args...)...)
		if result.Exit != 0 {
			r.Fatalf("%q: %+v", args, result)
		}
		return decodeReport[row](r.T, result).Results, result.Stdout + result.Stderr
	}
	created, _ := run("alice", "create-token", "--renewer", "User:bob", "--max-life-time", "72h")
	token := created[0]
	if token.Owner != "User:alice" || len(token.Renewers) != 1 || token.HMAC == "" {
		r.Fatalf("the token is %+v", token)
	}
	logIn := func() error {
		cfg := r.configOf("")
		cfg.SASL = scram.Auth{User: token.ID, Pass: token.HMAC, IsToken: true}.AsSha256Mechanism()
		return errorOf(admin.New(newResolver(r.T, cfg)).ListBrokers(r.Context()))
	}
	r.must(logIn())

	renewed, renewal := run("bob", "renew-token", "--period", "1h", "--yes", "--", token.ID)
	listed, listing := run("alice", "list-tokens")
	if len(listed) != 1 || listed[0].Expires != renewed[0].Expires || listed[0].Expires >= token.Expires {
		r.Errorf("after renewing for an hour, the tokens are %+v", listed)
	}
	_, expiry := run("alice", "expire-token", "--yes", "--", token.ID)
	r.wantError(logIn(), kerr.SaslAuthenticationFailed)
	if strings.Contains(renewal+listing+expiry, token.HMAC) {
		r.Error("the secret was printed again")
	}
}
