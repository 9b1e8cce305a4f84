#include "launcher/view/heat_map.h"

#include "launcher/view/figures.h"
#include "launcher/view/link_map.h"

#include <string.h>

enum {
    MAX_HOSTS = 64,
    MAX_HOSTS_ALL_PAIRED = 4, /* by the usual rounds */
    MAX_HOSTS_WITH_FIGURES = 8,
    MAX_HOSTS_WITH_GAPS = 24,
    FIGURE_WIDTH = 7,
    RULER_STEP = 8,
};

static const struct {
    char mark;
    const char *colour;
} looks[GRADE_COUNT] = {
    [GRADE_FINE] = {'o', "\033[30;42m"},
    [GRADE_SLOW] = {'*', "\033[30;43m"},
    [GRADE_VERY_SLOW] = {'#', "\033[97;41m"},
    [GRADE_FAILED] = {'X', "\033[97;45m"},
};

typedef struct {
    const LinkTable *table;
    const GPtrArray *hosts;
    GString *text;
    bool coloured, has_figures;
    int name_width, cell_width;
    double unit;
    bool is_used[GRADE_COUNT];
} Map;

static void paint(Map *map, Grade grade, const char *text)
{
    map->is_used[grade] = true;
    g_string_append_printf(map->text, "%s%s%s", map->coloured ? looks[grade].colour : "", text,
                           map->coloured ? "\033[0m" : "");
}

static void draw_rate(Map *map, double rate, bool as_figure)
{
    Grade grade = link_map_grade(map->table, rate);
    g_autofree char *cell =
        as_figure ? g_strdup_printf("%*s%c", FIGURE_WIDTH - 1, figure_plain(rate / map->unit).text,
                                    grade == GRADE_FINE ? ' ' : looks[grade].mark)
                  : g_strdup_printf("%-*c", map->cell_width, looks[grade].mark);
    paint(map, grade, cell);
}

static void draw_heading(Map *map)
{
    g_string_append_printf(map->text, "%-*s", map->name_width + 4, "FROM \\ TO");
    for (unsigned i = 0, step = map->has_figures ? 1 : RULER_STEP; i < map->hosts->len; i += step) {
        const char *name = ((const LinkHost *)map->hosts->pdata[i])->name;
        g_autofree char *number = g_strdup_printf("%u", i + 1);
        int width = map->cell_width * (int)MIN(step, map->hosts->len - i);
        if (map->has_figures)
            g_string_append_printf(map->text, "%*s ", width - 1,
                                   strlen(name) < FIGURE_WIDTH ? name : number);
        else
            g_string_append_printf(map->text, "%-*s", width,
                                   (int)strlen(number) > width ? "" : number);
    }
    g_string_append(map->text, "    SEND   RECV   ROUND TRIP\n");
}

static void draw_row(Map *map, unsigned row)
{
    const LinkHost *from = map->hosts->pdata[row];
    g_string_append_printf(map->text, "%2u %-*s ", row + 1, map->name_width, from->name);
    for (unsigned i = 0; i < map->hosts->len; i++) {
        const Link *link = link_between(from, map->hosts->pdata[i]);
        const char *gap = i == row ? "\\" : ".";
        if (link)
            draw_rate(map, link->rate, map->has_figures);
        else if (map->has_figures)
            g_string_append_printf(map->text, "%*s ", FIGURE_WIDTH - 1, gap);
        else
            g_string_append_printf(map->text, "%-*s", map->cell_width, gap);
    }
    g_string_append(map->text, "  ");
    for (Side side = 0; side < SIDE_COUNT; side++)
        draw_rate(map, from->best[side], true);
    double round_trip = links_round_trip(from->links[SIDE_SENDING]);
    g_string_append_printf(map->text, "  %10s\n",
                           round_trip > 0 ? units_time(round_trip).text : "-");
}

static void draw_legend(Map *map, const char *unit)
{
    g_string_append_printf(map->text, "in %s", unit);
    for (Grade grade = map->has_figures ? GRADE_SLOW : GRADE_FINE; grade < GRADE_COUNT; grade++) {
        if (!map->is_used[grade])
            continue;
        g_autofree char *meaning = link_map_explain(map->table, grade);
        g_string_append(map->text, "   ");
        paint(map, grade, (char[]){looks[grade].mark, '\0'});
        g_string_append_printf(map->text, " %s", meaning);
    }
    if (map->table->links->len < map->hosts->len * (map->hosts->len - 1))
        g_string_append_printf(map->text, "   . not measured%s",
                               map->hosts->len > MAX_HOSTS_ALL_PAIRED ? "; see --all-pairs" : "");
    g_string_append_c(map->text, '\n');
    if (map->hosts->len == MAX_HOSTS && map->table->hosts->len > MAX_HOSTS)
        g_string_append_printf(map->text, "These are the %d hosts with the slowest links.\n",
                               MAX_HOSTS);
}

char *heat_map(const LinkTable *table, bool coloured)
{
    g_autoptr(GPtrArray) hosts = link_map_hosts(table, MAX_HOSTS);
    Map map = {
        table,          hosts, g_string_new(NULL), coloured, hosts->len <= MAX_HOSTS_WITH_FIGURES,
        .name_width = 6};
    map.cell_width = map.has_figures ? FIGURE_WIDTH : hosts->len <= MAX_HOSTS_WITH_GAPS ? 2 : 1;
    for (unsigned i = 0; i < hosts->len; i++)
        map.name_width = MAX(map.name_width, (int)strlen(((LinkHost *)hosts->pdata[i])->name));
    const char *unit = figure_rate_unit(table->usual, &map.unit);
    draw_heading(&map);
    for (unsigned row = 0; row < hosts->len; row++)
        draw_row(&map, row);
    draw_legend(&map, unit);
    return g_string_free(map.text, FALSE);
}
