package awsiam

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/clientconfig"
)

const sharedConfig = `[profile ops]
aws_access_key_id = MADEUPOPS
aws_secret_access_key = hunter2-ops
[profile broken]
credential_process = echo hunter2
`

// TestMain keeps the SDK from the machine's own credentials and from the instance metadata address.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			os.Unsetenv(name)
		}
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Exit(m.Run())
}

// mockAccount gives the SDK shared files of the test's own, and a local STS for every AWS service.
func mockAccount(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "config"), []byte(sharedConfig), 0o600); err != nil {
		t.Fatal(err)
	}
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") != "arn:aws:iam::1:role/kafka" || r.FormValue("ExternalId") != "x1" ||
			!strings.Contains(r.Header.Get("Authorization"), "MADEUPOPS") {
			w.WriteHeader(http.StatusForbidden)
			fmt.Fprint(w, `<ErrorResponse><Error><Code>AccessDenied</Code></Error></ErrorResponse>`)
			return
		}
		fmt.Fprint(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>MADEUPROLE</AccessKeyId>
			<SecretAccessKey>hunter2-role</SecretAccessKey><SessionToken>a+b/c=</SessionToken>
			<Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`)
	}))
	t.Cleanup(sts.Close)
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "credentials"))
	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
}

// signIn reads metadata from a broker that accepts these keys.
func signIn(t *testing.T, options string, accepted aws.Credentials) error {
	cfg, err := clientconfig.Loader{Mechanisms: []clientconfig.Mechanism{Mechanism()}}.FromMap(map[string]string{
		"bootstrap.servers":                  mockHost + ":9098",
		"security.protocol":                  "SASL_PLAINTEXT",
		"sasl.mechanism":                     "AWS_MSK_IAM",
		"sasl.jaas.config":                   javaPackage + "IAMLoginModule required " + options + ";",
		"sasl.client.callback.handler.class": javaPackage + "IAMClientCallbackHandler",
	})
	if err != nil {
		return err
	}
	cfg.Dial = mockMSK{accepted}.dial
	r, err := resolver.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	_, err = kmsg.NewPtrMetadataRequest().RequestWith(t.Context(), r)
	return err
}

func TestTheSDKsSignerAgrees(t *testing.T) {
	mockAccount(t)
	t.Setenv("AWS_ACCESS_KEY_ID", "MADEUPENV")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2-env")
	const assume = ` awsRoleArn="arn:aws:iam::1:role/kafka" awsRoleExternalId=x1`
	role := aws.Credentials{AccessKeyID: "MADEUPROLE", SecretAccessKey: "hunter2-role", SessionToken: "a+b/c="}
	for _, c := range []struct {
		options string
		keys    aws.Credentials
	}{
		{"awsDebugCreds=true", aws.Credentials{AccessKeyID: "MADEUPENV", SecretAccessKey: "hunter2-env"}},
		{"awsProfileName=ops", aws.Credentials{AccessKeyID: "MADEUPOPS", SecretAccessKey: "hunter2-ops"}},
		{"awsProfileName=ops" + assume, role},
		{"awsRoleAccessKeyId=MADEUPOPS awsRoleSecretAccessKey=hunter2-ops" + assume, role},
	} {
		if err := signIn(t, c.options, c.keys); err != nil {
			t.Errorf("%s: %v", c.options, err)
		}
		c.keys.SecretAccessKey = "another"
		if err := signIn(t, c.options, c.keys); !errors.Is(err, kerr.SaslAuthenticationFailed) {
			t.Errorf("%s, at a broker that knows another secret: %v", c.options, err)
		}
	}
}

func TestMissingCredentialsAreNamed(t *testing.T) {
	mockAccount(t)
	for _, c := range []struct{ options, want string }{
		{"", "no AWS credentials in AWS_ACCESS_KEY_ID"},
		{"awsProfileName=absent", "profile, absent"},
		{"awsProfileName=broken", "from the profile broken: the profile's credential_process failed"},
		{`awsProfileName=ops awsRoleArn="arn:aws:iam::1:role/other"`, "for the role arn:aws:iam::1:role/other"},
		{"awsRoleSecretAccessKey=hunter2", "go together"},
		{"awsOther=hunter2", "awsOther: is not supported"},
	} {
		err := signIn(t, c.options, aws.Credentials{})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v, want %s", c.options, err, c.want)
		}
	}
}
