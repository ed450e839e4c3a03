// Allocates in C, called from Go: 50 blocks of 7,001 bytes. It talks to a test as target.h does.
package main

/*
#include <stdlib.h>

static void *volatile block;

__attribute__((noinline)) void make_block(void)
{
	block = malloc(7001);
}
*/
import "C"

import "os"

//go:noinline
func addEntry() {
	C.make_block()
}

//go:noinline
func fillCache() {
	for i := 0; i < 50; i++ {
		addEntry()
	}
}

func main() {
	input := make([]byte, 1)
	os.Stdout.WriteString("waiting\n")
	os.Stdin.Read(input)
	fillCache()
	os.Stdout.WriteString("done\n")
	os.Stdin.Read(input)
}
