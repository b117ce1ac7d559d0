package awsiam

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// The mock is reached through a pipe, so its name is never looked up.
const (
	mockRegion = "eu-west-1"
	mockHost   = "b-1.made-up.kafka." + mockRegion + ".amazonaws.com"
)

// A mockMSK is a broker that lets in only the holder of its keys.
type mockMSK struct{ keys aws.Credentials }

func (m mockMSK) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	go m.serve(server)
	return client, nil
}

// serve offers only versions with no tagged fields, so that one form of header will do.
func (m mockMSK) serve(conn net.Conn) {
	defer conn.Close()
	for signedIn := false; ; {
		var size uint32
		if binary.Read(conn, binary.BigEndian, &size) != nil {
			return
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(conn, frame); err != nil {
			return
		}
		req := kmsg.RequestForKey(int16(binary.BigEndian.Uint16(frame)))
		req.SetVersion(int16(binary.BigEndian.Uint16(frame[2:])))
		body := frame[10+binary.BigEndian.Uint16(frame[8:]):]

		resp := req.ResponseKind()
		switch resp := resp.(type) {
		case *kmsg.ApiVersionsResponse:
			resp.ApiKeys = []kmsg.ApiVersionsResponseApiKey{
				{ApiKey: kmsg.Metadata.Int16(), MaxVersion: 8},
				{ApiKey: kmsg.SASLHandshake.Int16(), MaxVersion: 1},
				{ApiKey: kmsg.SASLAuthenticate.Int16(), MaxVersion: 1},
			}
		case *kmsg.SASLHandshakeResponse:
			resp.SupportedMechanisms = []string{"AWS_MSK_IAM"}
		case *kmsg.SASLAuthenticateResponse:
			signedIn = req.ReadFrom(body) == nil && m.verifies(req.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
			resp.SASLAuthBytes = []byte(`{"version":"2020_10_22","request-id":"1"}`)
			if !signedIn {
				resp.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
		case *kmsg.MetadataResponse:
			if !signedIn {
				return
			}
			resp.Brokers = []kmsg.MetadataResponseBroker{{NodeID: 1, Host: mockHost, Port: 9098}}
		}
		reply := resp.AppendTo(append(make([]byte, 4), frame[4:8]...))
		binary.BigEndian.PutUint32(reply, uint32(len(reply)-4))
		if _, err := conn.Write(reply); err != nil {
			return
		}
	}
}

// verifies has the SDK's own signer sign the same request, and compares every field.
func (m mockMSK) verifies(message []byte) bool {
	var got map[string]string
	if json.Unmarshal(message, &got) != nil || got["version"] != "2020_10_22" || got["host"] != mockHost {
		return false
	}
	signedAt, err := time.Parse("20060102T150405Z", got["x-amz-date"])
	if err != nil {
		return false
	}
	unsigned := "https://" + mockHost + "/?Action=kafka-cluster%3AConnect&X-Amz-Expires=" + got["x-amz-expires"]
	req, err := http.NewRequest(http.MethodGet, unsigned, nil)
	if err != nil {
		return false
	}
	emptyBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	signed, _, err := v4.NewSigner().PresignHTTP(context.Background(), m.keys, req, emptyBody,
		"kafka-cluster", mockRegion, signedAt)
	if err != nil {
		return false
	}
	want, err := req.URL.Parse(signed)
	if err != nil || !want.Query().Has("X-Amz-Signature") {
		return false
	}
	for name, values := range want.Query() {
		if got[strings.ToLower(name)] != values[0] {
			return false
		}
	}
	return true
}
