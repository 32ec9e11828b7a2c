# `ray up` sources this file before each command.
if [ -n "${PS1-}" ]; then PS1='\u@\h:\w\$ '; fi
