/* Prints each scalar of the YAML on standard input. */
#include <stdio.h>
#include <yaml.h>

int main(void) {
    yaml_parser_t parser;
    yaml_event_t event;
    yaml_parser_initialize(&parser);
    yaml_parser_set_input_file(&parser, stdin);
    while (yaml_parser_parse(&parser, &event)) {
        if (event.type == YAML_STREAM_END_EVENT) return 0;
        if (event.type == YAML_SCALAR_EVENT) puts((char *)event.data.scalar.value);
        yaml_event_delete(&event);
    }
    fprintf(stderr, "yaml-words: %s\n", parser.problem);
    return 1;
}
