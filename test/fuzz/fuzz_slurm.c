/*
 * fuzz_slurm.c
 *	  A host list stays within its limits and expands to plain names, and no GRES has a negative count.
 */
#include "fuzz.h"

#include "algo/parse/slurm.h"

static void
check_host(const char *name)
{
	HostList again;

	REQUIRE(strlen(name) <= SLURM_MAX_NAME_BYTES);
	REQUIRE(slurm_parse_hosts(&test_allocator, name, &again) == SLURM_OK);
	REQUIRE(again.count == 1 && strcmp(again.names[0], name) == 0);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *text = terminated(data, size);
	HostList hosts;
	GresList gres;

	if (slurm_parse_hosts(&test_allocator, text, &hosts) == SLURM_OK && hosts.count > 0)
	{
		REQUIRE(hosts.count <= SLURM_MAX_HOSTS);
		check_host(hosts.names[0]);
		check_host(hosts.names[hosts.count - 1]);
	}
	if (slurm_parse_gres(&test_allocator, text, &gres) == SLURM_OK)
		for (int i = 0; i < gres.count; i++)
			REQUIRE(gres.items[i].count >= 0 && strlen(gres.items[i].name) > 0);
	test_allocator_reset();
	return 0;
}
