package human

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Count gives "1 group" or "12,000 groups".
func Count[N ~int | ~int32 | ~int64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	digits := strconv.FormatInt(int64(n), 10)
	sign := strings.Count(digits, "-")
	for at := len(digits) - 3; at > sign; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits + " " + noun + "s"
}

// Size gives a number of bytes as "512 B" or "1.5 MiB".
func Size(bytes int64) string {
	if bytes < 1024 {
		return strconv.FormatInt(bytes, 10) + " B"
	}
	size := float64(bytes) / 1024
	unit := 0
	for size >= 1024 {
		size /= 1024
		unit++
	}
	return fmt.Sprintf("%.1f %ciB", size, "KMGTPE"[unit])
}

// Duration gives the two largest units of d, as in "7d", "1h30m" or "7ms". The
// rest is cut off.
func Duration(d time.Duration) string {
	if d <= -time.Millisecond {
		return "-" + Duration(d.Abs())
	}
	sizes := []time.Duration{24 * time.Hour, time.Hour, time.Minute, time.Second, time.Millisecond}
	names := []string{"d", "h", "m", "s", "ms"}
	for i, size := range sizes {
		if d < size {
			continue
		}
		text := fmt.Sprintf("%d%s", d/size, names[i])
		if next := i + 1; next < len(sizes) && d%size >= sizes[next] {
			text += fmt.Sprintf("%d%s", d%size/sizes[next], names[next])
		}
		return text
	}
	return "0s"
}
