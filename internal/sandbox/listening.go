package sandbox

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jail/jail/internal/core/spec"
	"github.com/jail/jail/internal/egress"
	"github.com/jail/jail/internal/event"
)

const (
	// The pause between looks grows, as the kernel walks all of the host's connections for one.
	firstServerLook, longestServerLook = time.Second, 10 * time.Second
	// A test's server asks for any free port, and a new network namespace hands out these.
	firstEphemeralPort, lastEphemeralPort = 32768, 60999
	mostServersTold                       = 3
)

// watchServers tells of the ports that listen inside at two looks in a row, and that the
// host cannot reach. It returns when the command has ended.
func (p *Process) watchServers() {
	s := p.sandbox
	if planned := s.Spec(); planned.Policy.HostNetwork || !planned.Host.UserNamespaces {
		return
	}
	var before, told []int
	for pause := firstServerLook; len(told) < mostServersTold; pause = min(pause+pause/8, longestServerLook) {
		select {
		case <-p.done:
			return
		case <-time.After(pause):
		}
		now := s.listeningPorts()
		for _, port := range now {
			isNew := slices.Contains(before, port) && !slices.Contains(told, port)
			if isNew && len(told) < mostServersTold && worthPublishing(s.Spec().Network, port) {
				told = append(told, port)
				s.log.add(p.record, event.Note(event.ListensInside, strconv.Itoa(port), toPublish(port)))
			}
		}
		before = now
		s.log.deliver()
	}
}

// toPublish returns the value for --publish. Only root may listen on the host's low ports.
func toPublish(port int) string {
	const firstUnprivileged, offset = 1024, 8000
	if port < firstUnprivileged {
		return strconv.Itoa(port+offset) + ":" + strconv.Itoa(port)
	}
	return strconv.Itoa(port)
}

func worthPublishing(network spec.Network, port int) bool {
	ephemeral := firstEphemeralPort <= port && port <= lastEphemeralPort
	forwarded := slices.ContainsFunc(network.Forwarded, func(at netip.AddrPort) bool { return int(at.Port()) == port })
	published := slices.ContainsFunc(network.Publish, func(pair spec.Port) bool { return pair.Inside == port })
	return !ephemeral && !forwarded && !published && port != int(network.ProxyPort)
}

// listeningPorts lists the TCP ports that listen on the sandbox's localhost.
func (s *Sandbox) listeningPorts() []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed { // init's pid may be another's by now
		return nil
	}
	return localhostPorts("/proc/" + strconv.Itoa(s.box.Pid))
}

// localhostPorts lists the TCP ports that take connections to localhost in the network
// namespace of a process, given its directory in /proc.
func localhostPorts(process string) (ports []int) {
	for _, family := range []string{"", "6"} {
		// The count is free, while even an empty table takes the kernel a few milliseconds.
		counts, _ := os.ReadFile(process + "/net/sockstat" + family)
		if strings.Contains(string(counts), "TCP"+family+": inuse 0") {
			continue
		}
		content, _ := os.ReadFile(process + "/net/tcp" + family)
		for line := range strings.Lines(string(content)) {
			const localAt, stateAt, listens = 1, 3, "0A"
			if fields := strings.Fields(line); len(fields) > stateAt && fields[stateAt] == listens {
				host, digits, _ := strings.Cut(fields[localAt], ":")
				port, _ := strconv.ParseUint(digits, 16, 16)
				words, _ := hex.DecodeString(host)
				for word := range slices.Chunk(words, 4) { // each is in the host's byte order
					binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
				}
				addr, _ := netip.AddrFromSlice(words)
				addr = addr.Unmap()
				if addr.IsUnspecified() || slices.Contains(egress.Localhost(), addr) {
					ports = append(ports, int(port))
				}
			}
		}
	}
	slices.Sort(ports)
	return ports
}
