package diagnose

import (
	"fmt"
	"math"

	"github.com/kroute/kroute/resolver/human"
)

// A measure is one way in which a broker can carry more than its share.
type measure int

const (
	byLeaders measure = iota
	byTraffic
	byReplicas
	byBytes
	measures // how many there are
)

// weight is an amount of each measure.
type weight [measures]float64

// Differences smaller than these are noise, however small the mean is.
const (
	byteNoise    = 64 << 10
	trafficNoise = 10 // records a second
)

func (m measure) String() string {
	return [measures]string{"leaders", "traffic", "replicas", "bytes"}[m]
}

func (m measure) format(v float64) string {
	switch m {
	case byBytes:
		return human.Size(int64(v))
	case byTraffic:
		return fmt.Sprintf("about %.0f records/s", v)
	}
	return fmt.Sprint(math.Round(v*10) / 10)
}

// A band is the range of loads that count as even.
type band struct{ low, mean, high float64 }

// around returns the band within tolerance, a fraction, of the mean. Counts are whole, so their band
// always holds the whole numbers on either side of the mean.
func (m measure) around(mean, tolerance float64) band {
	slack := mean * tolerance
	switch m {
	case byBytes:
		slack = max(slack, byteNoise)
	case byTraffic:
		slack = max(slack, trafficNoise)
	default:
		low := min(math.Ceil(mean-slack), math.Floor(mean))
		high := max(math.Floor(mean+slack), math.Ceil(mean))
		return band{low, mean, high}
	}
	return band{mean - slack, mean, mean + slack}
}

// excess is how far v lies outside the band, as a fraction of the mean.
func (b band) excess(v float64) float64 {
	switch {
	case v > b.high:
		return (v - b.high) / b.mean
	case v < b.low:
		return (b.low - v) / b.mean
	}
	return 0
}
