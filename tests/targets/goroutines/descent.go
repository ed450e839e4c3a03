// Makes 3,000 nested calls, on a stack that has to grow several times. It talks to a test as
// target.h does.
package main

import "os"

//go:noinline
func step(left int, kind int) byte {
	var frame [200]byte
	frame[left%200] = byte(kind)
	if left > 1 {
		frame[0] += step(left-1, (left-1)%2)
	}
	return frame[kind]
}

//go:noinline
func finish() {
	os.Stdout.WriteString("done\n")
}

func main() {
	input := make([]byte, 1)
	os.Stdout.WriteString("waiting\n")
	os.Stdin.Read(input)
	step(3000, 0)
	finish()
	os.Stdin.Read(input)
}
