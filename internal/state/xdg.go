// Package state locates jail's own folders, and writes files atomically. A getenv
// is the lookup for the caller's environment, such as os.Getenv.
package state

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// Home is $HOME, else the user's home in /etc/passwd, else "".
func Home(getenv func(string) string) string {
	if home := getenv("HOME"); filepath.IsAbs(home) {
		return filepath.Clean(home)
	}
	return PasswdHome()
}

// PasswdHome is the user's home in /etc/passwd, or "" when it has no entry.
func PasswdHome() string {
	passwd, _ := os.ReadFile("/etc/passwd")
	uid := strconv.Itoa(os.Geteuid())
	for line := range bytes.Lines(passwd) {
		if f := strings.Split(string(line), ":"); len(f) == 7 && f[2] == uid && filepath.IsAbs(f[5]) {
			return filepath.Clean(f[5])
		}
	}
	return ""
}

// Config is the folder of the user's settings, or "" when there is no home.
func Config(getenv func(string) string) string {
	return folder(getenv, "XDG_CONFIG_HOME", ".config")
}

// State is the folder of what must not be lost: trust records, staged changes
// and moved-out files. It is "" when there is no home.
func State(getenv func(string) string) string {
	return folder(getenv, "XDG_STATE_HOME", ".local/state")
}

// Cache is the folder of the kept build caches, or "" when there is no home.
func Cache(getenv func(string) string) string {
	return folder(getenv, "XDG_CACHE_HOME", ".cache")
}

func folder(getenv func(string) string, variable, underHome string) string {
	if base := getenv(variable); filepath.IsAbs(base) {
		return filepath.Join(base, "jail")
	}
	if home := Home(getenv); home != "" {
		return filepath.Join(home, underHome, "jail")
	}
	return ""
}
