package badnet_test

import (
	"context"
	"errors"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kroute/kroute/resolver/internal/badnet"
)

func TestAForgottenConnectionIsSilentUntilItsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		network := badnet.New(func(context.Context, string, string) (net.Conn, error) { return client, nil })
		conn, err := network.Dial(t.Context(), "tcp", "broker:9092")
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		start := time.Now()
		if err := conn.SetReadDeadline(start.Add(time.Minute)); err != nil {
			t.Fatal(err)
		}
		network.Forget()
		server.Close()

		_, err = conn.Read(make([]byte, 1))
		if took := time.Since(start); !errors.Is(err, os.ErrDeadlineExceeded) || took != time.Minute {
			t.Errorf("the read ended after %v with %v", took, err)
		}
	})
}
