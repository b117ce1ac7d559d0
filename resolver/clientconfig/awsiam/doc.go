// Package awsiam lets a [clientconfig.Loader] sign in to Amazon MSK with sasl.mechanism=AWS_MSK_IAM.
//
// Credentials come from the AWS SDK's standard chain: the environment, a web identity token, the shared files
// with SSO and credential processes, the container's role and the instance's role. They are fetched at the
// first login, shared by all connections, and renewed when they expire. The options awsProfileName and
// awsRoleArn of the JAAS entry choose a profile and assume a role, as they do in AWS's library for Java.
//
// The region is read from the broker's host name, or else from AWS_REGION or AWS_DEFAULT_REGION.
package awsiam
