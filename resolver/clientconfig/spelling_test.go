package clientconfig

import (
	"strings"
	"testing"
)

func TestBlanksBeforeAKeyAreSkipped(t *testing.T) {
	for _, blank := range []string{"\u00a0", "\u00a0 ", "\u200b", "\ufeff", "\u3000", "\u202a", "\u00ad"} {
		cfg := mustLoad(t, "bootstrap.servers=a:9092\n"+blank+"\n"+blank+"# note\n"+
			blank+"kroute.read.only=true\n"+blank+"security.protocol=SSL\n")
		if !cfg.ReadOnly || cfg.TLS == nil {
			t.Errorf("after %+q, read-only is %v and TLS is %v", blank, cfg.ReadOnly, cfg.TLS != nil)
		}
	}
}

// TestNoStrayCharacterTurnsProtectionOff puts each character at each place of a line, and in place of each letter.
func TestNoStrayCharacterTurnsProtectionOff(t *testing.T) {
	strays := []string{
		"\u00a0", "\xa0", "\u200b", "\u200d", "\ufeff", "\u00ad", "\u2028", "\u0085", "\u3164", "\ufe0f", "\u0301",
		"\x1b", "\x7f", "\u043e", "\u212a", "\u017f", "\uff1d", "\u2024", "K", "S", "0", "l", "_",
	}
	for _, line := range []string{"kroute.read.only=true", "security.protocol=SSL", "kroute.cluster.id=abc"} {
		for _, stray := range strays {
			for i := range line {
				for _, changed := range []string{line[:i] + stray + line[i:], line[:i] + stray + line[i+1:]} {
					cfg, err := loadText("client.id=ops\n" + changed + "\n")
					if err == nil && !cfg.ReadOnly && cfg.TLS == nil && cfg.ClusterID == "" {
						t.Errorf("%+q is accepted and has no effect", changed)
					}
				}
			}
		}
	}
}

func TestLookAlikesNameTheCause(t *testing.T) {
	for _, c := range []struct{ content, want string }{
		{"kroute.read.\u043enly=true", ":1: kroute.read.…: the key holds U+043E"},
		{"sasl.password\u00a0hunter2", ":1: sasl.password…: the key holds U+00A0"},
		{"# note\u2028kroute.read.only=true", ":1: holds a character that only looks like a line break"},
		{"client.id=ops\\\nkroute.read.only=true", ":1: client.id: has kroute.read.only in its value"},
		{"export security.protocol=SSL", ":1: export: has security.protocol in its value"},
		{"Kroute.Read.Only=true", "is misspelt"},
		{"kroute.readonly", ":1: kroute.readonly: is not supported"},
		{"kroute.colour=", ":1: kroute.colour: is not supported"},
		{"securityProtocol=SSL", "did you mean security.protocol?"},
		{"security protocol=SSL", "did you mean security.protocol?"},
		{"spring.kafka.security.protocol=SSL", "did you mean security.protocol?"},
		{"krout.read.only=true", "did you mean kroute.read.only?"},
	} {
		_, err := loadText(c.content)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%+q gives %v, want %s", c.content, err, c.want)
		}
	}
	if _, err := FromMap(map[string]string{"\u00a0kroute.read.only": "true"}); err == nil {
		t.Error("a map's key may begin with a no-break space")
	}
}

func TestOtherProgramsKeysAreSkipped(t *testing.T) {
	mustLoad(t, "security.protocol=SSL\nproducer.security.protocol=SSL\ngroup.protocol=consumer\n"+
		"cluster.id=x\nlistener.security.protocol.map=A:SSL\napplication.name=caf\u00e9\n")
	mustLoad(t, "group.protocol=consumer\nlistener.security.protocol.map=A:SSL\n")
}
