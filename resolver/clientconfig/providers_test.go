package clientconfig

import (
	"path/filepath"
	"strings"
	"testing"
)

const allProviders = saslPlain + `config.providers=env, secrets,dir,vault
config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.secrets.class=org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
config.providers.vault.class=com.example.VaultProvider
config.providers.vault.param.address=somewhere
another.programs.key=${vault:a:b}${env:KROUTE_TEST_UNSET}
`

func plainLogin(password string) string {
	return "sasl.jaas.config=" + plainModule + ` required username="alice" password="` + password + "\";\n"
}

func TestProviders(t *testing.T) {
	t.Setenv("KROUTE_TEST_PASSWORD", "from-${env:PATH}")
	properties := writeFile(t, "\ufeffpassword=old\r\npassword=from-file\r\n")
	dir, name := filepath.Split(writeFile(t, "from-directory\n"))
	limits := "config.providers.env.param.allowlist.pattern=KROUTE_.*\n" +
		"config.providers.dir.param.allowed.paths=/x," + dir
	for variable, want := range map[string]string{
		"${env:KROUTE_TEST_PASSWORD}":             "from-${env:PATH}",
		"a${secrets:" + properties + ":password}": "afrom-file",
		"${dir:" + dir + ":" + name + "}":         "from-directory",
		"${no:provider}":                          "${no:provider}",
	} {
		cfg := mustLoad(t, allProviders+plainLogin(variable)+limits)
		if got := firstMessage(t, cfg); got != "\x00alice\x00"+want {
			t.Errorf("%s gives %q", variable, got)
		}
	}
}

func TestProvidersNameWhatIsMissing(t *testing.T) {
	t.Setenv("KROUTE_TEST_EMPTY", "")
	t.Setenv("KROUTE_TEST_PASSWORD", "hunter2")
	file := writeFile(t, "password=hunter2")
	dir := filepath.ToSlash(filepath.Dir(file))
	for _, c := range []struct{ variable, more, want string }{
		{"${env:KROUTE_TEST_UNSET}", "", "sasl.jaas.config: the environment variable KROUTE_TEST_UNSET is not set"},
		{"${env:KROUTE_TEST_EMPTY}", "", "${env:KROUTE_TEST_EMPTY} is empty"},
		{"${secrets:" + file + ":other}", "", file + " has no key other"},
		{"${secrets:" + dir + "/absent:password}", "", "open " + dir + "/absent"},
		{"${secrets:password}", "", "${NAME:PATH:KEY}"},
		{"${dir:" + dir + ":../x}", "", "is not the name of a file"},
		{"${vault:a:b}", "", "config.providers.vault.class is supported only as"},
		{"${file:a:b}", "", "uses the provider file, which config.providers does not list"},
		{"${env:KROUTE_TEST_PASSWORD}", "config.providers.env.param.allowlist.pattern=KROUTE", "leaves out"},
		{"${secrets:" + file + ":password}", "config.providers.secrets.param.allowed.paths=" + dir + "x", "leaves out"},
		{"x", "config.providers.env.param.other=x", "config.providers.env.param.other: is not supported"},
	} {
		wantRefusal(t, allProviders+plainLogin(c.variable)+c.more, c.want)
	}
	nameCheck := "ssl.endpoint.identification.algorithm=${env:KROUTE_TEST_EMPTY}\n"
	wantRefusal(t, strings.Replace(allProviders, "SASL_PLAINTEXT", "SSL", 1)+nameCheck, "is empty")
}
