/* The web page that --html writes. It has no scripts, and loads nothing. Pure. */
#pragma once

#include <jansson.h>

/* Shows whatever the JSON report has. The origin says where and when it was made. */
char *page_from_report(const json_t *report, const char *origin);
