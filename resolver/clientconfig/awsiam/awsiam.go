package awsiam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
	"github.com/twmb/franz-go/pkg/sasl"
	msk "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/kroute/kroute/resolver/clientconfig"
)

const javaPackage = "software.amazon.msk.auth.iam."

// Mechanism returns AWS_MSK_IAM, for [clientconfig.Loader.Mechanisms].
func Mechanism() clientconfig.Mechanism {
	return clientconfig.Mechanism{
		Name:    "AWS_MSK_IAM",
		Modules: []string{javaPackage + "IAMLoginModule"},
		New:     newMechanism,
	}
}

// identity says whose credentials sign the login.
type identity struct {
	profile string

	role, sessionName, externalID, stsRegion string
	// roleKeys, if they are given, assume the role in place of the chain's credentials.
	roleKeys aws.Credentials
}

func newMechanism(login *clientconfig.Login) (sasl.Mechanism, error) {
	login.AllowClass("sasl.client.callback.handler.class", javaPackage+"IAMClientCallbackHandler")
	login.IgnoreOptions("awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs", "awsAddDefaultProviders")
	who := identity{
		profile:     login.Option("awsProfileName"),
		role:        login.Option("awsRoleArn"),
		sessionName: login.Option("awsRoleSessionName"),
		externalID:  login.Option("awsRoleExternalId"),
		stsRegion:   login.Option("awsStsRegion"),
		roleKeys: aws.Credentials{
			AccessKeyID:     login.Option("awsRoleAccessKeyId"),
			SecretAccessKey: login.Option("awsRoleSecretAccessKey"),
			SessionToken:    login.Option("awsRoleSessionToken"),
		},
	}
	if who.roleKeys != (aws.Credentials{}) && (who.role == "" || !who.roleKeys.HasKeys()) {
		return nil, errors.New("awsRoleAccessKeyId, awsRoleSecretAccessKey and awsRoleArn go together")
	}

	// The chain is built at the first login, so that a command that never connects does not pay for it.
	chain := sync.OnceValues(who.provider)
	return msk.ManagedStreamingIAM(func(ctx context.Context) (msk.Auth, error) {
		provider, err := chain()
		if err != nil {
			return msk.Auth{}, fmt.Errorf("reading the AWS configuration: %w", err)
		}
		keys, err := provider.Retrieve(ctx)
		if err != nil {
			return msk.Auth{}, who.explain(err)
		}
		return msk.Auth{
			AccessKey:    keys.AccessKeyID,
			SecretKey:    keys.SecretAccessKey,
			SessionToken: keys.SessionToken,
			UserAgent:    "kroute",
		}, nil
	}), nil
}

// provider returns a source of credentials that keeps them until they expire.
func (who identity) provider() (aws.CredentialsProvider, error) {
	cfg, err := config.LoadDefaultConfig(context.Background(),
		config.WithSharedConfigProfile(who.profile),
		config.WithRegion(who.stsRegion),
		// STS needs some region, and every one serves every role of its partition.
		config.WithDefaultRegion("us-east-1"),
		config.WithLogger(logging.Nop{}),
	)
	if err != nil {
		return nil, err
	}
	if who.role == "" {
		return cfg.Credentials, nil
	}
	if who.roleKeys.HasKeys() {
		cfg.Credentials = credentials.StaticCredentialsProvider{Value: who.roleKeys}
	}
	assumed := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(cfg), who.role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = cmp.Or(who.sessionName, "kroute")
		if who.externalID != "" {
			o.ExternalID = &who.externalID
		}
	})
	return aws.NewCredentialsCache(assumed), nil
}

// explain says where credentials were looked for. It does not wrap err, since a failed connection to AWS would
// then be taken for one to the broker.
func (who identity) explain(err error) error {
	cause := err.Error()
	if _, ok := errors.AsType[*processcreds.ProviderError](err); ok {
		// The SDK's error quotes what the process printed, which is meant to be a secret.
		cause = "the profile's credential_process failed, or printed something other than credentials"
	}
	switch {
	case who.role != "":
		return fmt.Errorf("no AWS credentials for the role %s: %s", who.role, cause)
	case who.profile != "":
		return fmt.Errorf("no AWS credentials from the profile %s: %s", who.profile, cause)
	}
	return fmt.Errorf("no AWS credentials in AWS_ACCESS_KEY_ID, a web identity token, the shared files "+
		"(~/.aws, AWS_PROFILE), or the role of the container or instance: %s", cause)
}
