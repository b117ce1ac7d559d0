package clientconfig

import (
	"slices"
	"testing"
)

func TestLibrdkafkasBackslashesStay(t *testing.T) {
	cfg := mustLoad(t, saslPlain+`sasl.password=pa\ss\\u\`+"\n"+`sasl.username=CORP\tina`)
	if got := firstMessage(t, cfg); got != "\x00"+`CORP\tina`+"\x00"+`pa\ss\\u\` {
		t.Errorf("the login is %q", got)
	}
}

func TestSharedKeysFollowTheFilesDialect(t *testing.T) {
	for other, want := range map[string]string{
		"ssl.key.location=k":                            `a\\b`,
		"ssl.key.location=k\nssl.truststore.location=t": `a\b`,
		"acks=all": `a\b`,
	} {
		p := must(parseClientProperties("f", []byte(`ssl.key.password=a\\b`+"\n"+other)))
		if got := p.get("ssl.key.password").value; got != want {
			t.Errorf("beside %q the password is %q, want %q", other, got, want)
		}
	}
}

func TestAFilesHostsNeedNoPort(t *testing.T) {
	cfg := mustLoad(t, "bootstrap.servers=a,SSL://b,[::1],10.0.0.1,c:9093\nbootstrap.resolve.timeout.ms=5000")
	if want := []string{"a:9092", "b:9092", "[::1]:9092", "10.0.0.1:9092", "c:9093"}; !slices.Equal(cfg.Seeds, want) {
		t.Errorf("the seeds are %q", cfg.Seeds)
	}
	wantRefusal(t, "bootstrap.servers=a:9092 # prod", `"#" is not HOST:PORT`)
	wantRefusal(t, "bootstrap.servers=a:9092 b", `"b" is not HOST:PORT`)
}
