package main

import (
	"strconv"
	"time"

	"github.com/jail/jail/internal/text"
)

// valueKinds says what a flag or field of each type takes.
var valueKinds = map[string]string{
	"int": "one whole number", "float64": "a plain number", "bool": "true or false",
	"string": "text in quotes", "[]string": `a list, such as ["a", "b"]`, "[]float64": "a list of numbers, such as [3, 0.30, 15]",
}

// parseTime reads a length of time as --timeout does, or as Go spells it.
func parseTime(s string) (time.Duration, error) {
	if d, err := time.ParseDuration(s); err == nil {
		return d, nil
	}
	return text.ParseDuration(s)
}

// A timeValue is a flag that holds a length of time.
type timeValue time.Duration

func (v *timeValue) Type() string { return "duration" }

func (v *timeValue) String() string {
	if *v == 0 {
		return "" // the help then shows no default
	}
	return time.Duration(*v).String()
}

func (v *timeValue) Set(s string) error {
	d, err := parseTime(s)
	*v = timeValue(d)
	return err
}

// A sizeValue is a flag that holds a number of bytes, plain or with a unit.
type sizeValue int

func (v *sizeValue) Type() string   { return "size" }
func (v *sizeValue) String() string { return text.Size(int64(*v)) }

func (v *sizeValue) Set(s string) error {
	n, err := strconv.ParseInt(s, 0, 64)
	if err != nil {
		n, err = text.ParseSize(s)
	}
	*v = sizeValue(n)
	return err
}
