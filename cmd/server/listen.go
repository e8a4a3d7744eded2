package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"

	"golang.org/x/net/netutil"
)

// resolveAddress returns the listen address. It rejects a non-loopback address unless there are keys or NoAuth is set.
func (s settings) resolveAddress() (*net.TCPAddr, error) {
	address, err := net.ResolveTCPAddr("tcp", s.Addr)
	if err != nil {
		return nil, fmt.Errorf("LATENTD_ADDR: %w", err)
	}
	if !address.IP.IsLoopback() && len(slices.Concat(s.APIKeys, s.IngestKeys, s.ReadKeys)) == 0 && !s.NoAuth {
		return nil, errors.New("LATENTD_ADDR is not a loopback address, so any client that can connect would have full access: " +
			"set LATENTD_API_KEYS, or LATENTD_NO_AUTH=true if another layer controls access")
	}
	return address, nil
}

// maxConnections allows one connection per 256 KiB of memory, clamped to [1024, 20000]. Further connections wait to be
// accepted.
func (s settings) maxConnections() int { return int(min(max(s.MemoryBytes>>18, 1024), 20_000)) }

// maxHeaderBytes is 1/2048 of memory, up to 1 MiB. It includes the query, which may hold a model or a stream state.
func (s settings) maxHeaderBytes() int { return int(min(s.MemoryBytes>>11, 1<<20)) }

func (s settings) scheme() string {
	if s.TLSCertFile != "" {
		return "https://"
	}
	return "http://"
}

func (s settings) listen(address *net.TCPAddr) (net.Listener, error) {
	var tlsConfig *tls.Config
	if s.TLSCertFile != "" {
		certificate, err := tls.LoadX509KeyPair(s.TLSCertFile, s.TLSKeyFile)
		if err != nil {
			return nil, fmt.Errorf("LATENTD_TLS_CERT_FILE and LATENTD_TLS_KEY_FILE must name a PEM certificate and its key: %w", err)
		}
		// HTTP/2 is not offered: with multiplexing, the connection limit would not bound the number of requests.
		tlsConfig = &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"http/1.1"}}
	}
	tcpListener, err := net.ListenTCP("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("LATENTD_ADDR: %w", err)
	}
	listener := netutil.LimitListener(tcpListener, s.maxConnections())
	if tlsConfig != nil {
		listener = tls.NewListener(listener, tlsConfig)
	}
	return listener, nil
}
