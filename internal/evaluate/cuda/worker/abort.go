package worker

import "github.com/tuna-autotuner/tuna/internal/gpu/cuda"

// abort is a panic that carries a fault up to attempt. Nearly every line in this package calls the
// driver, and nothing between can do more with an error than pass it on.
type abort struct {
	fault Fault
	err   error
}

func fail(fault Fault, err error) { panic(abort{fault: fault, err: err}) }

func check(err error) {
	if cuda.IsOutOfMemory(err) {
		fail(NoMemory, err)
	}
	if err != nil {
		fail(Failed, err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// attempt returns the abort that ends f. Its fault is None if f returns.
func attempt(f func()) (stop abort) {
	defer func() {
		switch caught := recover().(type) {
		case nil:
		case abort:
			stop = caught
		default:
			panic(caught)
		}
	}()
	f()
	return abort{}
}
