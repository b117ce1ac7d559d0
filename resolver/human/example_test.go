package human_test

import (
	"fmt"
	"time"

	"github.com/kroute/kroute/resolver/human"
)

func ExampleCount() {
	fmt.Println(human.Count(1, "group"), human.Count(999, "topic"), human.Count(1234567, "record"))
	// Output: 1 group 999 topics 1,234,567 records
}

func ExampleSize() {
	fmt.Println(human.Size(1023), human.Size(1024), human.Size(3<<29))
	// Output: 1023 B 1.0 KiB 1.5 GiB
}

func ExampleDuration() {
	for _, d := range []time.Duration{168 * time.Hour, 90*time.Minute + time.Second, 7 * time.Millisecond, 0} {
		fmt.Println(human.Duration(d))
	}
	// Output:
	// 7d
	// 1h30m
	// 7ms
	// 0s
}

func ExampleDidYouMean() {
	fmt.Println("no such key" + human.DidYouMean("retension.ms", []string{"retention.ms", "segment.ms"}))
	// Output: no such key; did you mean retention.ms?
}
