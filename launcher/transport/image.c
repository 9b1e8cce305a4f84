#include "launcher/transport/image.h"

#include "base/argv.h"

#include <jansson.h>
#include <string.h>

static char **strings_at(const json_t *image, const char *object, const char *key)
{
    const json_t *array = json_object_get(json_object_get(image, object), key);
    GPtrArray *strings = argv_new();
    for (size_t i = 0; i < json_array_size(array); i++)
        argv_add(strings, json_string_value(json_array_get(array, i)), NULL);
    return argv_finish(strings);
}

Image *image_read(const char *json)
{
    json_auto_t *list = json_loads(json, 0, NULL);
    const json_t *first = json_array_get(list, 0);
    if (!json_is_object(first))
        return NULL;
    const char *created = json_string_value(json_object_get(first, "Created"));
    Image *image = g_new(Image, 1);
    *image = (Image){NULL, g_strndup(created ? created : "", strlen("2020-01-01")),
                     strings_at(first, "Config", "Env")};
    g_auto(GStrv) layers = strings_at(first, "RootFS", "Layers");
    g_autofree char *files = g_strjoinv("\n", layers),
                    *variables = g_strjoinv("\n", image->environment);
    g_autofree char *both = g_strconcat(files, "\n\n", variables, NULL);
    image->identity = g_compute_checksum_for_string(G_CHECKSUM_SHA256, both, -1);
    return image;
}

void image_free(Image *image)
{
    if (!image)
        return;
    g_free(image->identity);
    g_free(image->created);
    g_strfreev(image->environment);
    g_free(image);
}
