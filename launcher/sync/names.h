/* The files that a finding is about. A host may send any number, so only the first are held. */
#pragma once

#include "launcher/view/finding.h"

typedef struct {
    GString *lines; /* NULL while there are none */
    unsigned count;
} Names;

/* The remark may be NULL. */
void names_add(Names *names, const char *path, const char *remark);
/* Makes them the finding's detail. */
void names_explain(const Names *names, Finding *finding);
void names_clear(Names *names);

/* "3 files (1.5MB)" */
char *names_describe_files(unsigned count, guint64 bytes);
