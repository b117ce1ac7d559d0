package clientconfig

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const jaasFile = `// The broker's section comes first.
KafkaServer { ` + plainModule + ` required username="admin" password="hunter2"; };
KafkaClient{
  ` + scramModule + ` required username="scram" password="hunter2";
  /* a remark */ ` + plainModule + ` required
    username="${team}"
    password="a}b";
};
`

func TestJAASFileInKafkaOpts(t *testing.T) {
	path := writeFile(t, "\ufeff"+strings.ReplaceAll(jaasFile, "\n", "\r\n"))
	t.Setenv("KAFKA_OPTS", "-Xmx1g -Djava.security.auth.login.config="+path+" -Dteam=ops")
	for more, want := range map[string]string{
		"":                                 "\x00ops\x00a}b",
		plainLogin("inline"):               "\x00alice\x00inline",
		"sasl.username=u\nsasl.password=p": "\x00u\x00p",
	} {
		if got := firstMessage(t, mustLoad(t, saslPlain+more)); got != want {
			t.Errorf("with %q the login is %q", more, got)
		}
	}
}

func TestBadJAASFilesNameTheCause(t *testing.T) {
	entry := "KafkaClient { " + plainModule + " required username=a password=hunter2"
	for _, c := range []struct{ content, want string }{
		{"Client { x required; };", "the section KafkaClient: is missing"},
		{entry + ";", `does not end with "}"`},
		{entry + " };", `does not end with ";"`},
		{entry + " ticket=1; };", "ticket: is not supported"},
		{"KafkaClient { other.Module required; };", "has no " + plainModule},
		{strings.Replace(entry, "hunter2", `"${hunter2}"; };`, 1), "password has a ${…} to which no -D"},
	} {
		t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config=="+writeFile(t, c.content))
		wantRefusal(t, saslPlain, c.want)
	}
	t.Setenv("KAFKA_OPTS", "-Djava.security.auth.login.config=absent.conf")
	wantRefusal(t, saslPlain, "the JAAS file in KAFKA_OPTS: open absent.conf")
}

func TestAJAASFileInAQuotedPathWithOldLineEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "my jaas.conf")
	text := "KafkaClient {\r// the monitor\r" + plainModule + " required username=alice password=secret;\r};\r"
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KAFKA_OPTS", `-Xmx1g -Djava.security.auth.login.config="`+path+`" -Da=b`)
	if got := firstMessage(t, mustLoad(t, saslPlain)); got != "\x00alice\x00secret" {
		t.Errorf("got %q", got)
	}
}
