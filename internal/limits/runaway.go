package limits

// These are the limits that ordinary work never reaches, and that keep a host usable.

// RunawayMemory is three quarters of the host's memory, in bytes. Ordinary builds need
// more than that of a small host, where the kernel's own killer acts first.
func RunawayMemory(hostMemory int64) int64 {
	const mebibyte = 1 << 20
	return max(hostMemory/4*3/mebibyte*mebibyte, 2<<30)
}

// RunawayPids leaves room for a browser or a JVM on each core.
func RunawayPids(cores int) int {
	return max(8192, 256*cores)
}
