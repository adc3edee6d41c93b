package text

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Unlimited reports whether s lifts a limit.
func Unlimited(s string) bool {
	return s == "0" || strings.EqualFold(s, "none") || strings.EqualFold(s, "unlimited")
}

// CutNumber splits a plain decimal number off the front of s.
func CutNumber(s string) (n float64, rest string, ok bool) {
	rest = strings.TrimLeft(s, "0123456789.")
	n, err := strconv.ParseFloat(s[:len(s)-len(rest)], 64)
	return n, strings.TrimSpace(rest), err == nil
}

// ParseSize reads a number of bytes. As with memory everywhere, K, KB and KiB
// all mean 1024.
func ParseSize(s string) (int64, error) {
	if Unlimited(s) {
		return 0, nil
	}
	n, unit, ok := CutNumber(strings.ToLower(s))
	power := 0
	if unit != "" && unit != "b" {
		power = 1 + strings.IndexByte("kmgt", unit[0])
		ok = ok && power > 0 && slices.Contains([]string{"", "b", "i", "ib"}, unit[1:])
	}
	bytes := math.Ldexp(n, 10*power)
	switch {
	case !ok:
		return 0, fmt.Errorf("%.120q is not a size; write it like 256M or 1.5G", s)
	case bytes >= 1<<60:
		return 0, fmt.Errorf("%.120q is too large; for no limit write none", s)
	case unit == "" && bytes < 1<<20:
		return 0, fmt.Errorf("%.120q needs a unit, such as M or G", s)
	case n > 0 && bytes < 1:
		return 0, fmt.Errorf("%.120q is less than a byte", s)
	}
	return int64(bytes), nil
}

// ParseDuration reads "90", "90s", "1.5 min" or "1h 30m". A bare number is in
// seconds.
func ParseDuration(s string) (time.Duration, error) {
	if Unlimited(s) {
		return 0, nil
	}
	total := 0.0
	for rest, first := strings.ToLower(s), true; first || rest != ""; first = false {
		n, after, ok := CutNumber(rest)
		rest = strings.TrimLeft(after, "abcdefghijklmnopqrstuvwxyz")
		unit := timeUnit(after[:len(after)-len(rest)])
		if first && after == "" {
			unit = time.Second
		}
		if !ok || unit == 0 {
			return 0, fmt.Errorf("%.120q is not a length of time; write it like 30s, 10m or 1h30m", s)
		}
		total, rest = total+n*float64(unit), strings.TrimSpace(rest)
	}
	switch {
	case total >= 1<<62:
		return 0, fmt.Errorf("%.120q is too long; for no limit write none", s)
	case total > 0 && total < float64(time.Millisecond):
		return 0, fmt.Errorf("%.120q is less than a millisecond", s)
	}
	return time.Duration(math.Round(total)), nil
}

func timeUnit(name string) time.Duration {
	switch name {
	case "ms", "msec", "millisecond", "milliseconds":
		return time.Millisecond
	case "s", "sec", "secs", "second", "seconds":
		return time.Second
	case "m", "min", "mins", "minute", "minutes":
		return time.Minute
	case "h", "hr", "hrs", "hour", "hours":
		return time.Hour
	case "d", "day", "days":
		return 24 * time.Hour
	}
	return 0
}
