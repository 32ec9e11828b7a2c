PREFIX ?= /usr/local

yaml-words: yaml-words.c
	$(CC) -O2 -o $@ $< -lyaml

install: yaml-words
	install -D $< $(PREFIX)/bin/$<

clean:
	rm -f yaml-words

.PHONY: install clean
