package clientconfig

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kroute/kroute/resolver"
)

const saslPlain = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n"

// TestMain keeps the user's own JAAS file out of the tests.
func TestMain(m *testing.M) {
	os.Unsetenv("KAFKA_OPTS")
	os.Exit(m.Run())
}

func writeFile[T string | []byte](t *testing.T, content T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return filepath.ToSlash(path)
}

func loadText(content string) (resolver.Config, error) {
	p, err := parseClientProperties("client.properties", []byte(content))
	if err != nil {
		return resolver.Config{}, err
	}
	return p.config(Loader{})
}

func mustLoad(t *testing.T, content string) resolver.Config {
	t.Helper()
	cfg, err := Load(writeFile(t, content))
	if err != nil {
		t.Fatal(err)
	}
	return cfg
}

func firstMessage(t *testing.T, cfg resolver.Config) string {
	t.Helper()
	_, message, err := cfg.SASL.Authenticate(t.Context(), "broker:9092")
	if err != nil {
		t.Fatal(err)
	}
	return string(message)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "bootstrap.servers=a:9092, SASL_SSL://b:9093\n" + saslPlain + "acks=all\nclient.id=ops\n" +
		"kroute.read.only=true\nkroute.cluster.id=abc\n" +
		"sasl.jaas.config=" + plainModule + " required \\\n  username=\"alice\" \\\n  password=\"p${x}=:#é\";\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	loosely := strings.NewReplacer("mechanism=PLAIN", "mechanism : plain  ", "protocol=", "protocol\t")
	for name, content := range map[string]string{
		"clean":               clean,
		"CRLF":                strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(clean, "\n", "\r"),
		"BOM":                 "\ufeff" + clean,
		"UTF-16":              utf16,
		"no last newline":     strings.TrimSpace(clean),
		"comments and blanks": "# caf\xe9 \\\n\n! note\n  \n" + clean,
		"spaces and colons":   loosely.Replace(clean),
		"unicode escape":      strings.ReplaceAll(clean, "é", `\u00e9`),
		"the same key twice":  clean + saslPlain,
		"both spellings":      clean + "sasl.mechanisms=PLAIN\nsasl.username=alice\n",
	} {
		t.Run(name, func(t *testing.T) {
			cfg := mustLoad(t, content)
			if !slices.Equal(cfg.Seeds, []string{"a:9092", "b:9093"}) ||
				cfg.ClientID != "ops" || cfg.ClusterID != "abc" || !cfg.ReadOnly || cfg.TLS != nil {
				t.Errorf("got %+v", cfg)
			}
			if got := firstMessage(t, cfg); got != "\x00alice\x00p${x}=:#é" {
				t.Errorf("the login is %q", got)
			}
		})
	}
}

func TestSCRAM(t *testing.T) {
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		cfg := mustLoad(t, "security.protocol=sasl_ssl\nsasl.mechanism="+mechanism+
			"\nsasl.jaas.config="+scramModule+" required username=id password='hmac' tokenauth=true;")
		first := firstMessage(t, cfg)
		if cfg.SASL.Name() != mechanism || !strings.HasPrefix(first, "n,,n=id,") ||
			!strings.HasSuffix(first, "tokenauth=true") {
			t.Errorf("%s begins with %q", cfg.SASL.Name(), first)
		}
		if cfg.TLS == nil || cfg.TLS.InsecureSkipVerify {
			t.Errorf("TLS is %+v", cfg.TLS)
		}
	}
}

func TestBadFilesNameTheCauseAndNoSecret(t *testing.T) {
	jaas := func(rest string) string { return saslPlain + "sasl.jaas.config=" + plainModule + " " + rest }
	const ssl, oauth = "security.protocol=SSL\n", "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"
	for _, c := range []struct{ content, want string }{
		{"security.protocol=TLS", ":1: security.protocol: must be PLAINTEXT, SSL"},
		{"security.protocol=SSL # prod", ":1: security.protocol: must be"},
		{"\nsasl.password=hunter2", ":2: sasl.password: has no effect, because security.protocol is not set"},
		{"securty.protocol=SSL\nssl.ca.location=x", ":2: ssl.ca.location: has no effect"},
		{"SECURITY_PROTOCOL=SSL", ":1: SECURITY_PROTOCOL: is misspelt"},
		{`"security.protocol": "SSL",`, "is misspelt"},
		{"sasl.password;hunter2==", ":1: sasl.password: must be followed by ="},
		{ssl + "ssl.key.password,hunter2:x", ":2: ssl.key.password: must be followed by ="},
		{"security.protocol=", ":1: security.protocol: must be PLAINTEXT, SSL"},
		{"kroute.cluster.id=", ":1: kroute.cluster.id: is empty"},
		{"sasl.password;hunter2", ":1: sasl.password: must be followed by ="},
		{ssl + "security.protocol=PLAINTEXT", ":2: security.protocol: conflicts with security.protocol on line 1"},
		{
			"security.protocol=SASL_SSL",
			":1: sasl.mechanism, which is GSSAPI when not given: needs kerberos.Mechanism()",
		},
		{"security.protocol=SASL_SSL\nsasl.mechanism=NTLM", ":2: sasl.mechanism: is supported only as PLAIN"},
		{ssl + "ssl.engine.factory.class=x", ":2: ssl.engine.factory.class: is not supported"},
		{ssl + "ssl.crl.location=x", ":2: ssl.crl.location: is not supported"},
		{ssl + "ssl.keystore.type=PKCS11", ":2: ssl.keystore.type: is supported only as"},
		{ssl + "ssl.enabled.protocols=TLSv1.1", "must include TLSv1.2 or TLSv1.3"},
		{ssl + "ssl.cipher.suites=RC4", "lists no suite"},
		{ssl + "ssl.truststore.location=absent.jks", ":2: ssl.truststore.location: open absent.jks"},
		{ssl + "ssl.truststore.certificates=hunter2", "is not a JKS, PKCS12 or PEM store"},
		{ssl + "ssl.keystore.key=hunter2", "needs its certificate"},
		{ssl + "ssl.endpoint.identification.algorithm=ldaps", "must be https"},
		{"config.providers=file", ":1: config.providers: needs config.providers.file.class"},
		{"kroute.readonly=true", ":1: kroute.readonly: is not supported"},
		{"kroute.read.only=yes", ":1: kroute.read.only: must be true or false"},
		{"kroute.read.only", ":1: kroute.read.only: must be true or false"},
		{"bootstrap.servers=kafka,9092", `"9092" is not HOST:PORT`},
		{"bootstrap.servers=alice:hunter2@kafka:9092", "cannot hold a user or a password"},
		{"a=b\nssl.keystore.password=C:\\users\\hunter2", ":2: not KEY=VALUE"},
		{"=hunter2", ":1: not KEY=VALUE"},
		{"a\x00=\x00", "is not a properties file"},
		{"KafkaClient {\n password=hunter2;\n};", "this is a JAAS file"},
		{saslPlain, "needs a username and a password"},
		{saslPlain + "sasl.username=a\nsasl.password=hunter2\xe9", ":4: sasl.password: is not valid UTF-8"},
		{jaas("required\nusername=a\npassword=hunter2;"), `:3: sasl.jaas.config: does not end with ";"`},
		{jaas(`required username=a password="hunter2;`), "quote that is not closed"},
		{jaas(`required username=a password=“hunter2”;`), "typographic quote"},
		{jaas(`username=a password=hunter2;`), `login module and "required"`},
		{jaas(`required username=a password hunter2;`), "option 2 is not"},
		{jaas(`required username=a password=hunter2 ticket=1;`), ":3: ticket: is not supported as an option"},
		{jaas("required username=a password=hunter2;\nsasl.password=other"), "cannot be combined with password"},
		{
			jaas("required username=a password=hunter2;\nsasl.client.callback.handler.class=x"),
			":4: sasl.client.callback.handler.class: is not supported",
		},
		{
			saslPlain + "sasl.jaas.config=com.example.PlainLoginModule required password=hunter2;",
			"the only login module supported",
		},
		{oauth, "needs sasl.oauthbearer.token.endpoint.url"},
		{
			oauth + "sasl.login.callback.handler.class=io.other.X",
			":3: sasl.login.callback.handler.class: is supported only as",
		},
		{strings.Repeat("#", maxFileBytes+1), "over the limit of 4 MiB"},
	} {
		wantRefusal(t, c.content, c.want)
	}
}

// wantRefusal loads a file whose secrets are all "hunter2".
func wantRefusal(t *testing.T, content, want string) {
	t.Helper()
	_, err := Load(writeFile(t, content))
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "client.properties") ||
		strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%.300q\n gives %v\n want  %s", content, err, want)
	}
}

func TestProfiles(t *testing.T) {
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "AppData"} {
		t.Setenv(name, t.TempDir())
	}
	dir, err := profileDir()
	if err != nil {
		t.Fatal(err)
	}
	_, err = LoadProfile("prod")
	if err == nil || !strings.Contains(err.Error(), filepath.Join(dir, "prod.properties")) {
		t.Errorf("a missing profile gives %v", err)
	}
	if err := os.CopyFS(dir, os.DirFS(filepath.Dir(writeFile(t, "client.id=ops")))); err != nil {
		t.Fatal(err)
	}
	if cfg, err := LoadProfile("client"); err != nil || cfg.ClientID != "ops" {
		t.Errorf("got %+v, %v", cfg, err)
	}
	if _, err := LoadProfile("../kroute/client"); err == nil {
		t.Error("a path was taken for a profile")
	}
	if names, err := Profiles(); err != nil || !slices.Equal(names, []string{"client"}) {
		t.Errorf("the profiles are %q, %v", names, err)
	}
}

func TestJAASEscapes(t *testing.T) {
	entry, err := parseJAAS(`M /* note */ Required a="q\"\\\t\101\477\z" b = 'it"s;=' c=plain-1.x ; // done`)
	want := map[string]string{"a": "q\"\\\tA'7z", "b": `it"s;=`, "c": "plain-1.x"}
	if err != nil || !maps.Equal(entry.options, want) {
		t.Errorf("got %q, %v", entry, err)
	}
}

// FuzzJAAS checks that any quoted value is read back exactly, and that no error quotes its input.
func FuzzJAAS(f *testing.F) {
	for _, seed := range []string{`M required a="b";`, `"`, `\`, `a\7`, "/*", "; x", "M optional a=b a=c;"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text)
		entry, err := parseJAAS(`M required password="` + quoted + `";`)
		if err != nil || entry.options["password"] != text {
			t.Errorf("%q is read as %q, %v", text, entry.options["password"], err)
		}
		_, err = parseJAAS(strings.ReplaceAll(text, "a", "hunter2"))
		if err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error quotes its input: %v", err)
		}
	})
}

func FuzzProperties(f *testing.F) {
	f.Add([]byte("a=b\\\r\n c\n#\\\n\\u12"))
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := parseClientProperties("f", data)
		if err != nil {
			return
		}
		for _, e := range p.entries {
			lines := 1 + bytes.Count(data, []byte("\n")) + bytes.Count(data, []byte("\r"))
			if e.line < 1 || e.line > lines {
				t.Errorf("%q is on line %d of %d", e.key, e.line, lines)
			}
		}
	})
}
