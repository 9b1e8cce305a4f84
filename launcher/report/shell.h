/* Commands as text for a shell. */
#pragma once

/* Quotes only the words that need it. A shell reads the line back as the same words. */
char *shell_join(char **words);
