#include "targets/merlin/toolchain/github.h"

#include "core/base/text.h"

bool github_is_repository_name(const char *text)
{
    g_auto(GStrv) names = g_strsplit(text, "/", 3);
    return g_strv_length(names) == 2 && text_is_name(names[0]) && text_is_name(names[1]);
}
