/* The parts of a packed program, for pack.c to put together. */
#pragma once

#include "recipes/player/layout.h"
#include "recipes/player/pack.h"
#include "recipes/player/steps.h"

#define LONGEST_NAME 400 /* of a kernel or a file, so that both fit in a line of the report */

/* What they are made from. */
typedef struct {
    const Schedule *schedule;
    const Packing *packing;
    const Steps *steps;
    const Layout *layout;
} Contents;

/* head.c: the lines of the report that are known beforehand. */

GString *head_make(const Contents *contents, const Packed *packed);
bool head_has_accelerator(const Steps *steps);

/* actions.c: the Image, followed by its lists of actions and all that they point to. */

/* Fails if a dispatch does not fit the fields of a Grid. */
bool actions_check(const GPtrArray *tasks, GError **error);

/* Completes `image`, which will lie at `address`. The length does not depend on any address. */
GString *actions_make(const Contents *contents, Image image, Address address);

/* player_file.c: a player's ELF file, whose last segment is a placeholder. */

typedef struct {
    const char *bytes;
    size_t size;
    size_t placeholder; /* the offset of that segment's header */
    Address start;      /* of the player */
    Address image;
} Player;

bool player_find(Platform platform, const char *arch, Player *player, GError **error);

/* What takes the placeholder's place: the actions, the layout's stored area, and the head. */
typedef struct {
    const GString *actions;
    const Layout *layout;
    const GString *head;
    Address head_address;
    Address end; /* of the zeroed memory that follows, or of the head */
} Segment;

bool player_write(const Player *player, const Segment *segment, const char *path, GError **error);
