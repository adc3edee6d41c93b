package pkgconf

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// cargoConfig is the part of cargo's settings that says where crates come from.
type cargoConfig struct {
	Source map[string]struct {
		Registry      string `toml:"registry,omitempty"`
		ReplaceWith   string `toml:"replace-with,omitempty"`
		Directory     string `toml:"directory,omitempty"`
		LocalRegistry string `toml:"local-registry,omitempty"`
	} `toml:"source,omitempty"`
	Registries map[string]struct {
		Index    string `toml:"index,omitempty"`
		Protocol string `toml:"protocol,omitempty"`
	} `toml:"registries,omitempty"`
	Registry struct {
		Default string `toml:"default,omitempty"`
	} `toml:"registry,omitempty"`
	HTTP struct {
		CAInfo string `toml:"cainfo,omitempty"`
	} `toml:"http,omitempty"`
}

func (r *reader) cargoHome() string {
	return cmp.Or(r.env["CARGO_HOME"], r.home(".cargo"))
}

func (r *reader) cargo() {
	for name, value := range r.env {
		if strings.HasPrefix(name, "CARGO_REGISTRIES_") && strings.HasSuffix(name, "_INDEX") {
			r.set(name, r.registry(value))
		}
	}
	for _, name := range []string{"config", "config.toml"} {
		path := filepath.Join(r.cargoHome(), name)
		if content := r.text(path); content != "" {
			r.write(path, r.cargoFile(path, content))
			return
		}
	}
}

func (r *reader) cargoFile(path, content string) string {
	var config cargoConfig
	if err := toml.Unmarshal([]byte(content), &config); err != nil {
		line := 0
		if decoding, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ = decoding.Position()
		}
		r.problem(path, fmt.Errorf("line %d is not valid", line))
		return ""
	}
	for name, source := range config.Source {
		source.Registry = r.registry(source.Registry)
		config.Source[name] = source
	}
	for name, registry := range config.Registries {
		registry.Index = r.registry(registry.Index)
		config.Registries[name] = registry
	}
	config.HTTP.CAInfo = r.certificates(config.HTTP.CAInfo)
	r.Replaced[Cargo] = config.Source["crates-io"].ReplaceWith != ""
	kept, _ := toml.Marshal(config)
	return string(kept)
}

// CargoDownloads returns the URLs that the index on the given host sends cargo
// to for the crates themselves. Only an index that the user's cargo has fetched
// before tells.
func CargoDownloads(u User, host string) []string {
	return read(u, func(r *reader) {
		dir := filepath.Join(r.cargoHome(), "registry/index")
		indexes, _ := os.ReadDir(dir)
		for _, index := range indexes {
			var config struct{ DL string }
			name := index.Name() // the host, a hyphen and a hash
			if name[:max(0, strings.LastIndexByte(name, '-'))] == host &&
				json.Unmarshal(r.bytes(filepath.Join(dir, name, "config.json")), &config) == nil {
				r.registry(config.DL)
			}
		}
	}).Registries
}
