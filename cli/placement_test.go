package cli

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kroute/kroute/brokerlab"
	"github.com/kroute/kroute/brokerlab/labtest"
	"github.com/kroute/kroute/resolver"
	"github.com/kroute/kroute/resolver/admin"
)

// The race detector misses a clash between two reads that start together, as their requests order them.
// The fake clock orders them without its knowledge.
func TestCensusReadsMayStartLate(t *testing.T) {
	for late := range 3 {
		synctest.Test(t, func(t *testing.T) {
			lab := labtest.Start(t, brokerlab.Config{Brokers: 3, InMemory: true})
			r, err := resolver.New(resolver.Config{Seeds: lab.Addrs(), Dial: lab.Dial})
			if err != nil {
				t.Fatal(err)
			}
			defer r.Close()
			s := &session{admin: admin.New(r)}
			if _, err := s.admin.CreateTopics(t.Context(), 1, 3, nil, "orders"); err != nil {
				t.Fatal(err)
			}
			v, err := s.newCensus(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			reads := []func(context.Context) error{v.readSizes, v.countGroups, v.readMinISR}
			read := reads[late]
			reads[late] = func(ctx context.Context) error {
				time.Sleep(time.Millisecond)
				return read(ctx)
			}
			if err := gather(t.Context(), reads...); err != nil {
				t.Fatal(err)
			}
			if p := v.Partitions[0]; !slices.Equal(p.Sizes, []int64{0, 0, 0}) || p.MinISR != 1 || v.Brokers[0].Groups != 0 {
				t.Errorf("with read %d late: %+v", late, v.Cluster)
			}
		})
	}
}
