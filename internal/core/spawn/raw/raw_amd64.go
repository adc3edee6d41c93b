package raw

const sysPrlimit = 302
