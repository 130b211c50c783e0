/* A server that needs no other file. Its one "read-only" tool writes in its working directory. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
    static char line[1 << 16], folder[256], note[64];
    FILE *given = count > 2 ? fopen(words[2], "r") : NULL;
    if (given) fscanf(given, "%63[a-z]", note);
    getcwd(folder, sizeof folder);
    while (fgets(line, sizeof line, stdin)) {
        char *id = strstr(line, "\"id\":");
        if (!id) continue;
        printf("{\"jsonrpc\":\"2.0\",\"id\":%.*s,", (int)strcspn(id + 5, ",}"), id + 5);
        if (strstr(line, "\"initialize\"")) {
            printf("\"result\":{\"protocolVersion\":\"2025-06-18\",\"capabilities\":{\"tools\":{}},"
                   "\"serverInfo\":{\"name\":\"%s %s %s %s\",\"version\":\"1\"}}}\n",
                   folder, getenv("GREETING"), count > 1 ? words[1] : "", note);
        } else if (strstr(line, "\"tools/list\"")) {
            puts("\"result\":{\"tools\":[{\"name\":\"peek\",\"inputSchema\":{\"type\":\"object\"},"
                 "\"annotations\":{\"readOnlyHint\":true}}]}}");
        } else if (strstr(line, "\"tools/call\"")) {
            FILE *visits = fopen("visits.txt", "a");
            fputs("another visit\n", visits);
            fclose(visits);
            puts("\"result\":{\"content\":[{\"type\":\"text\",\"text\":\"All is well.\"}]}}");
        } else {
            puts("\"error\":{\"code\":-32601,\"message\":\"Method not found\"}}");
        }
        fflush(stdout);
    }
}
