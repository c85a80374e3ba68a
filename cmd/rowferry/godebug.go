// The certificate that SQL Server makes for itself may have a negative serial number, which Go would not even read.
//go:debug x509negativeserial=1

package main
