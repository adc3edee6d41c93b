package text

import (
	"strconv"
	"testing"
	"time"
)

func TestSizes(t *testing.T) {
	for s, want := range map[string]int64{
		"2G": 2 << 30, "2g": 2 << 30, "2 GB": 2 << 30, "2Gi": 2 << 30, "512MiB": 512 << 20, "1.5g": 3 << 29,
		"64k": 64 << 10, "1T": 1 << 40, "4096 B": 4096, "268435456": 256 << 20, "0": 0, "None": 0,
	} {
		if got, err := ParseSize(s); got != want || err != nil {
			t.Errorf("%q is %d, %v; want %d", s, got, err, want)
		}
	}
	for _, s := range []string{"", "G", "-1G", "1,5G", "1,024M", "256", "2X", "2GG", "1e3M", "1.2.3M", "inf", "9999999T", "0.1b", "50%"} {
		if got, err := ParseSize(s); err == nil {
			t.Errorf("%q is %d, want an error", s, got)
		}
	}
}

func TestDurations(t *testing.T) {
	for s, want := range map[string]time.Duration{
		"30": 30 * time.Second, "0.5": time.Second / 2, "200ms": time.Second / 5, "10M": 10 * time.Minute, "0s": 0, "none": 0,
		"1h30m": 90 * time.Minute, "1 hour 30 min": 90 * time.Minute, "1.5h": 90 * time.Minute, "2d": 48 * time.Hour,
	} {
		if got, err := ParseDuration(s); got != want || err != nil {
			t.Errorf("%q is %v, %v; want %v", s, got, err, want)
		}
	}
	for _, s := range []string{"", "s", "-1s", "1h30", "1:30", "5 parsecs", "999999999d", "0.0000000001s"} {
		if got, err := ParseDuration(s); err == nil {
			t.Errorf("%q is %v, want an error", s, got)
		}
	}
}

func FuzzSize(f *testing.F) {
	for _, seed := range []string{"2G", "1.5 MiB", "0", "1048576", ".1b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		size, err := ParseSize(s)
		if err != nil {
			return
		}
		n, _, _ := CutNumber(s)
		roundsToZero := size == 0 && n != 0
		if size < 0 || roundsToZero {
			t.Fatalf("%q is %d, which lifts the limit", s, size)
		}
		if again, err := ParseSize(strconv.FormatInt(size, 10) + "B"); again != size || err != nil {
			t.Fatalf("%q is %d, which reads back as %d, %v", s, size, again, err)
		}
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"30", "1h30m", "0.5 s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, s string) {
		got, err := ParseDuration(s)
		if err != nil {
			return
		}
		want, err := time.ParseDuration(s)
		differs := err == nil && (got-want).Abs() > time.Millisecond
		if got < 0 || differs {
			t.Fatalf("%q is %v; package time reads %v", s, got, want)
		}
	})
}
