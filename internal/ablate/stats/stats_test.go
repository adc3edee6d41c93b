package stats

import (
	"math"
	"math/rand"
	"testing"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}

func TestT95MatchesTheTables(t *testing.T) {
	for freedom, want := range map[int]float64{1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 10: 2.228, 29: 2.045, 120: 1.980, 20000: 1.960} {
		near(t, "T95", T95(freedom), want, 0.0005)
	}
}

func TestSummaries(t *testing.T) {
	values := []float64{9, 1, 4, 2}
	near(t, "mean", Mean(values), 4, 0)
	near(t, "median", Median(values), 3, 0)
	near(t, "median of three", Median(values[:3]), 4, 0)
	near(t, "standard error", StandardError(values), math.Sqrt(38.0/3/4), 1e-12)
}

func TestWilcoxon(t *testing.T) {
	third := 1.0 / 3
	for name, c := range map[string]struct {
		differences        []float64
		approximate, exact float64
	}{
		"all zero":         {[]float64{0, 0}, 1, 1},
		"one sign":         {[]float64{1, 2, 3, 4, 5, 0}, 0.04311, 0.0625},
		"all tied":         {[]float64{1, 1, 1, 1}, 0.04550, 0.125},
		"rounding in ties": {[]float64{1 - 2*third, -third, 1e-17}, 1, 1},
	} {
		approximate, exact := Wilcoxon(c.differences, 1e-12)
		near(t, name, approximate, c.approximate, 1e-5)
		near(t, name+", exact", exact, c.exact, 1e-12)
	}
}

func TestExactWilcoxonAgreesWithEnumeration(t *testing.T) {
	random := rand.New(rand.NewSource(1))
	for range 100 {
		differences := make([]float64, 1+random.Intn(8))
		for i := range differences {
			differences[i] = float64(random.Intn(4)+1) * float64(1-2*random.Intn(2))
		}
		statistic := func(flips int) (sum float64) {
			for i, d := range differences {
				rank := 0.5
				for _, other := range differences {
					rank += (1 + math.Max(-1, math.Min(1, math.Abs(d)-math.Abs(other)))) / 2
				}
				sum += math.Copysign(rank, d) * float64(1-2*(flips>>i&1))
			}
			return math.Abs(sum)
		}
		extreme, patterns := 0, 1<<len(differences)
		for flips := range patterns {
			if statistic(flips) >= statistic(0) {
				extreme++
			}
		}
		_, exact := Wilcoxon(differences, 0)
		near(t, "exact p", exact, float64(extreme)/float64(patterns), 1e-12)
	}
}

func TestHolm(t *testing.T) {
	want := []float64{0.09, 0.04, 0.09, 0.6}
	for i, got := range Holm([]float64{0.04, 0.01, 0.03, 0.6}) {
		near(t, "adjusted p", got, want[i], 1e-12)
	}
}

func TestPassAtK(t *testing.T) {
	near(t, "1 of 3, k=1", PassAtK(3, 1, 1), 1.0/3, 1e-12)
	near(t, "2 of 5, k=2", PassAtK(5, 2, 2), 0.7, 1e-12)
	near(t, "1 of 3, k=3", PassAtK(3, 1, 3), 1, 0)
	near(t, "0 of 3, k=3", PassAtK(3, 0, 3), 0, 0)
}
