package pkgconf

import (
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/jail/jail/internal/core/paths"
)

// authorityVariables name a file of certificates, or a folder or list of folders.
var authorityVariables = []string{
	"SSL_CERT_FILE", "SSL_CERT_DIR", "NIX_SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE",
	"NODE_EXTRA_CA_CERTS", "GIT_SSL_CAINFO", "GIT_SSL_CAPATH", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
	"DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
}

// authoritySwitches choose a store of certificates.
var authoritySwitches = []string{"NODE_USE_SYSTEM_CA", "DENO_TLS_CA_STORE", "UV_NATIVE_TLS"}

// systemAuthorities are folders that every sandbox sees anyway.
var systemAuthorities = []string{"/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/etc/ca-certificates", "/usr"}

func (r *reader) authorities() {
	for _, name := range authorityVariables {
		paths := filepath.SplitList(r.env[name])
		if name != "SSL_CERT_DIR" && len(paths) > 0 {
			paths = []string{r.env[name]}
		}
		for i, path := range paths {
			paths[i] = r.certificates(path)
		}
		r.set(name, strings.Join(paths, ":"))
	}
	for _, name := range authoritySwitches {
		r.set(name, r.env[name])
	}
	r.authorityOptions()
}

// authorityOptions keeps, of the options for Node and Java, those that choose
// whom to trust.
func (r *reader) authorityOptions() {
	var node, java []string
	for option := range strings.FieldsSeq(r.env["NODE_OPTIONS"]) {
		if option == "--use-openssl-ca" || option == "--use-system-ca" {
			node = append(node, option)
		}
	}
	for _, name := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "MAVEN_OPTS", "_JAVA_OPTIONS"} {
		for option := range strings.FieldsSeq(r.env[name]) {
			switch key, value, _ := strings.Cut(option, "="); key {
			case "-Djavax.net.ssl.trustStore":
				java = append(java, key+"="+r.certificates(strings.Trim(value, `"'`)))
			case "-Djavax.net.ssl.trustStoreType", "-Djavax.net.ssl.trustStorePassword":
				java = append(java, option)
			}
		}
	}
	r.set("NODE_OPTIONS", strings.Join(node, " "))
	r.set("JAVA_TOOL_OPTIONS", strings.Join(java, " "))
}

func (r *reader) set(name, value string) {
	if value != "" {
		r.Env[name] = value
	}
}

// certificates returns the path that the sandbox has for a file or folder of
// certificates. It is a copy, since a grant would also show the private keys
// that people keep beside them. An untrusted path stays as it is, and so leads
// only to what the sandbox can read anyway.
func (r *reader) certificates(path string) string {
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		path = r.home(rest)
	}
	real, ok := r.Trusted(path)
	switch {
	case !ok || r.CopyTo == "":
		return path
	case r.Written.Shaped(path) != "":
		r.bytes(path) // which says why not
		return path
	case slices.ContainsFunc(systemAuthorities, func(dir string) bool { return paths.Within(real, dir) }):
		return real
	case r.copies[real] != "":
		return r.copies[real]
	}
	inside := filepath.Join(r.CopyTo, fmt.Sprint("certificates-", len(r.copies)+1))
	r.copies[real] = inside
	entries, err := os.ReadDir(real)
	for _, entry := range entries {
		certificates, _ := onlyCertificates(r.bytes(filepath.Join(real, entry.Name())))
		r.write(filepath.Join(inside, entry.Name()), certificates)
	}
	if err != nil {
		content := r.bytes(real)
		if r.Files[inside], ok = onlyCertificates(content); !ok {
			r.Files[inside] = string(content) // such as a Java trust store
		}
	}
	return inside
}

// onlyCertificates returns the certificates in a PEM file.
func onlyCertificates(content []byte) (certificates string, isPEM bool) {
	source := strings.ReplaceAll(string(content), "\ufeff", "")
	var kept []byte
	for block, rest := pem.Decode([]byte(source)); block != nil; block, rest = pem.Decode(rest) {
		if strings.HasSuffix(block.Type, "CERTIFICATE") {
			kept = append(kept, pem.EncodeToMemory(block)...)
		}
	}
	return string(kept), strings.Contains(source, "-----BEGIN ")
}
