package main

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"
)

func trafficStep(verb, arg string) error {
	switch verb {
	case "blocked": // blocked ADDRESS fails unless a TCP connection is ignored.
		_, err := net.DialTimeout("tcp", arg, 300*time.Millisecond)
		if failure, is := errors.AsType[net.Error](err); !is || !failure.Timeout() {
			return errors.Join(fmt.Errorf("%s answered", arg), err)
		}
	case "srv": // srv NAME prints the targets of its SRV records.
		_, records, err := net.LookupSRV("", "", arg)
		for _, record := range records {
			fmt.Println(record.Target, record.Port)
		}
		return err
	case "udp-serve": // udp-serve ADDRESS answers datagrams in the background with the host name.
		conn, err := net.ListenPacket("udp", arg)
		if err == nil {
			go answerDatagrams(conn)
		}
		return err
	case "udp-ask": // udp-ask ADDRESS [PATIENCE] prints one answer.
		address, text, _ := strings.Cut(arg, " ")
		patience, _ := time.ParseDuration(text)
		conn, err := net.Dial("udp", address)
		if err != nil {
			return err
		}
		return show(ask(conn, cmp.Or(patience, 20*time.Second)))
	case "udp-flow": // udp-flow ADDRESS asks from one port for ever, and prints each answer that differs from the last.
		return keepFlow(arg)
	case "udp-flows": // udp-flows ADDRESS asks from ever new ports, printing each answer, until one gets none.
		for ; ; time.Sleep(10 * time.Millisecond) {
			conn, err := net.Dial("udp", arg)
			if err == nil {
				err = errors.Join(show(ask(conn, 30*time.Second)), conn.Close())
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func answerDatagrams(conn net.PacketConn) {
	hostname, _ := os.Hostname()
	for {
		if _, client, err := conn.ReadFrom(make([]byte, 1)); err == nil {
			_, _ = conn.WriteTo([]byte(hostname), client)
		}
	}
}

func keepFlow(address string) error {
	conn, err := net.Dial("udp", address)
	for last := ""; err == nil; time.Sleep(10 * time.Millisecond) {
		if answer, _ := ask(conn, time.Second); answer != "" && answer != last {
			last = answer
			fmt.Println(answer)
		}
	}
	return err
}

func ask(conn net.Conn, patience time.Duration) (string, error) {
	if _, err := conn.Write([]byte("?")); err != nil {
		return "", err
	}
	answer := make([]byte, 100)
	_ = conn.SetReadDeadline(time.Now().Add(patience))
	size, err := conn.Read(answer)
	return strings.TrimSpace(string(answer[:size])), err
}
