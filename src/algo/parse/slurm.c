/*
 * slurm.c
 *	  Slurm's two small languages: host lists and generic resources (GRES).
 */
#include "algo/parse/slurm.h"

#include <inttypes.h>
#include <stdio.h>

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define NAME_CHARACTERS LETTERS DIGITS "-_."
#define COUNT_SUFFIXES "kKmMgGtTpP"

/* Any number of this many digits fits an int64_t. */
#define MAX_DIGITS 18

/* Name, type, no_consume and count. */
#define MAX_GRES_FIELDS 4

typedef struct Expansion
{
	const Allocator *alloc;
	HostList *hosts;
	int allocated;
	char name[SLURM_MAX_NAME_BYTES + 1];
} Expansion;

static char *
copy_text(const Allocator *alloc, const char *text, size_t length)
{
	return memcpy(allocate_zeroed(alloc, length + 1, 1), text, length);
}

/* Cuts off the first item of a list, at a separator outside the brackets.  *rest is NULL after the last item. */
static SlurmStatus
cut_item(char **rest, const char *separators, char open, char close)
{
	bool inside = false;

	for (char *at = *rest; *at != '\0'; at++)
	{
		if (*at == open || *at == close)
		{
			if (inside == (*at == open))
				return SLURM_UNBALANCED;
			inside = !inside;
		}
		else if (!inside && strchr(separators, *at) != NULL)
		{
			*at = '\0';
			*rest = at + 1;
			return SLURM_OK;
		}
	}
	*rest = NULL;
	return inside ? SLURM_UNBALANCED : SLURM_OK;
}

/* Returns how many digits were read: 0 if there are none, or too many. */
static int
read_number(const char **at, int64_t *value)
{
	size_t digits = strspn(*at, DIGITS);

	if (digits > MAX_DIGITS)
		return 0;
	*value = 0;
	for (size_t i = 0; i < digits; i++)
		*value = *value * 10 + (*(*at)++ - '0');
	return (int) digits;
}

static SlurmStatus
add_host(Expansion *expansion, size_t length)
{
	HostList *hosts = expansion->hosts;

	if (hosts->count == SLURM_MAX_HOSTS)
		return SLURM_TOO_MANY_HOSTS;
	expansion->alloc->check_cancel();
	hosts->names = array_reserve(expansion->alloc, hosts->names, hosts->count, &expansion->allocated, sizeof(char *));
	hosts->names[hosts->count++] = copy_text(expansion->alloc, expansion->name, length);
	return SLURM_OK;
}

static SlurmStatus expand(Expansion *expansion, const char *pattern, size_t length);

/* "at" is an opening bracket that is known to be closed. */
static SlurmStatus
expand_bracket(Expansion *expansion, const char *at, size_t length)
{
	const char *suffix = at + strcspn(at, "]") + 1;

	while (*at++ != ']')
	{
		int64_t first = 0;
		int width = read_number(&at, &first);
		int64_t last = first;

		if (*at == '-')
		{
			at++;
			if (read_number(&at, &last) == 0)
				return SLURM_BAD_RANGE;
		}
		if (width == 0 || last < first || (*at != ',' && *at != ']'))
			return SLURM_BAD_RANGE;
		for (int64_t number = first; number <= last; number++)
		{
			int added =
				snprintf(expansion->name + length, sizeof(expansion->name) - length, "%0*" PRId64, width, number);
			SlurmStatus status = expand(expansion, suffix, length + (size_t) added);

			if (status != SLURM_OK)
				return status;
		}
	}
	return SLURM_OK;
}

/* Completes a name of which "length" bytes are written.  Each bracket adds a byte, which bounds the recursion. */
static SlurmStatus
expand(Expansion *expansion, const char *pattern, size_t length)
{
	size_t literal = strspn(pattern, NAME_CHARACTERS);

	if (length + literal > SLURM_MAX_NAME_BYTES)
		return SLURM_NAME_TOO_LONG;
	memcpy(expansion->name + length, pattern, literal);
	if (pattern[literal] == '[')
		return expand_bracket(expansion, pattern + literal, length + literal);
	return pattern[literal] == '\0' ? add_host(expansion, length + literal) : SLURM_BAD_CHARACTER;
}

SlurmStatus
slurm_parse_hosts(const Allocator *alloc, const char *text, HostList *hosts)
{
	Expansion expansion = {.alloc = alloc, .hosts = hosts};
	char *rest = copy_text(alloc, text, strlen(text));
	SlurmStatus status = SLURM_OK;

	*hosts = (HostList){0};
	while (rest != NULL && status == SLURM_OK)
	{
		const char *pattern = rest;

		status = cut_item(&rest, ", \t", '[', ']');
		if (status == SLURM_OK && *pattern != '\0')
			status = expand(&expansion, pattern, 0);
	}
	return status == SLURM_OK && hosts->count == 0 ? SLURM_NO_NAME : status;
}

/* Digits and at most one suffix.  Anything else, such as 2080ti, may be a type. */
static bool
looks_like_count(const char *field)
{
	const char *suffix = field + strspn(field, DIGITS);

	return suffix > field && (*suffix == '\0' || (suffix[1] == '\0' && strchr(COUNT_SUFFIXES, *suffix) != NULL));
}

static bool
read_count(const char *field, int64_t *count)
{
	static const char suffixes[] = COUNT_SUFFIXES;
	int shift = 0;

	if (read_number(&field, count) == 0)
		return false;
	if (*field != '\0')
		shift = 10 * (1 + (int) (strchr(suffixes, *field) - suffixes) / 2);
	if (*count > INT64_MAX >> shift)
		return false;
	*count <<= shift;
	return true;
}

static bool
is_no_consume(const char *field)
{
	static const char lower[] = "no_consume";
	static const char upper[] = "NO_CONSUME";

	for (size_t i = 0; i < sizeof(lower); i++)
		if (field[i] != lower[i] && field[i] != upper[i])
			return false;
	return true;
}

/* A type has a letter, or is followed by a count: gpu:1.5 and gpu:-1 are bad counts, and gpu:3090:2 is two GPUs. */
static bool
can_be_type(const char *field, bool counted)
{
	return *field != '\0' && (counted || (strpbrk(field, LETTERS) != NULL && strchr(field, '/') == NULL));
}

static SlurmStatus
parse_one_gres(char *item, Gres *gres)
{
	char *fields[MAX_GRES_FIELDS] = {item};
	char *remark = item + strcspn(item, "(");
	int count = 1;
	bool counted;

	/* What scontrol adds in parentheses ends the item. */
	if (*remark != '\0' && remark[strlen(remark) - 1] != ')')
		return SLURM_BAD_CHARACTER;
	*remark = '\0';
	for (char *colon = strchr(item, ':'); colon != NULL; colon = strchr(colon + 1, ':'))
	{
		if (count == MAX_GRES_FIELDS)
			return SLURM_BAD_COUNT;
		*colon = '\0';
		fields[count++] = colon + 1;
	}
	if (*item == '\0')
		return SLURM_NO_NAME;
	if (item[strspn(item, NAME_CHARACTERS)] != '\0')
		return SLURM_BAD_CHARACTER;
	if (strchr(LETTERS, *item) == NULL)
		return SLURM_NO_NAME;

	*gres = (Gres){.name = item, .consumed = true, .count = 1};
	counted = count > 1 && looks_like_count(fields[count - 1]);
	if (counted && !read_count(fields[--count], &gres->count))
		return SLURM_BAD_COUNT;
	for (int i = 1; i < count; i++)
	{
		if (is_no_consume(fields[i]))
			gres->consumed = false;
		else if (gres->type == NULL && can_be_type(fields[i], counted))
			gres->type = fields[i];
		else
			return SLURM_BAD_COUNT;
	}
	return SLURM_OK;
}

SlurmStatus
slurm_parse_gres(const Allocator *alloc, const char *text, GresList *list)
{
	bool is_none = *text == '\0' || strcmp(text, "(null)") == 0 || strcmp(text, "(NULL)") == 0;
	char *rest = is_none ? NULL : copy_text(alloc, text, strlen(text));
	SlurmStatus status = SLURM_OK;
	int allocated = 0;

	*list = (GresList){0};
	while (rest != NULL && status == SLURM_OK)
	{
		char *item = rest;

		alloc->check_cancel();
		list->items = array_reserve(alloc, list->items, list->count, &allocated, sizeof(Gres));
		status = cut_item(&rest, ",", '(', ')');
		if (status == SLURM_OK)
			status = parse_one_gres(item, &list->items[list->count++]);
	}
	return status;
}
