package raw

const sysPrlimit = 261
