pyebpf(1)

# NAME

pyebpf - sample Python, native and kernel stacks with eBPF

# SYNOPSIS

*pyebpf* _COMMAND_ [_OPTION_...]

*pyebpf* [_COMMAND_] *--help*

*pyebpf --version*

# DESCRIPTION

*pyebpf* profiles one process, a command or a whole host, without stopping or
changing the targets. Each sample holds the Python, native and kernel frames of
one thread in their true order.

Sampling needs Linux 5.10 or later with BTF, and root or the capabilities
CAP\_BPF and CAP\_PERFMON. Other users' processes also need CAP\_SYS\_PTRACE and
CAP\_DAC\_READ\_SEARCH. Reading a capture needs no privileges.

# COMMANDS
@COMMANDS@
# EXIT STATUS

0 on success, 1 on a failure, 2 for a bad command line, and 3 when
*diff --fail-above* finds a regression. With a command, *record* and *why* exit as that
did: with 128+_N_ after signal _N_, and with 127 if it was not found.

# FILES

_pyebpf.data_
	The default capture. An earlier one is kept as _pyebpf.data.old_.

# BUGS

Attach the output of *sudo pyebpf doctor* to a report.

# SEE ALSO

*perf*(1), *capabilities*(7)
