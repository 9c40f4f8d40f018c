// Devicedriver is the driver that the node's tests run as a pod. With the argument "v1" or "v1beta1" it is a DRA driver
// that speaks only that version, and with "plugin" a device plugin. It prints each call that it gets.
//
// Files in /control steer it: with "refuse" it prepares nothing, with "hang" it does not answer, and with "sick" a
// device is unhealthy.
package main

import (
	"context"
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	log.SetOutput(os.Stdout)
	if os.Args[1] == "plugin" {
		log.Fatal(runDevicePlugin(context.Background()))
	}
	log.Fatal(runDRADriver(context.Background(), os.Args[1]))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
