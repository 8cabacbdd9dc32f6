/* SPDX-License-Identifier: BSD-3-Clause */
/* A plugin that moves no data: it has a setting of each type and three devices, and breaks its
 * table in the way that WEFT_TEST_FAULT names. */
#include <weft/plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const weft_setting_t good_settings[] = {
    {"SWITCH", WEFT_SETTING_SWITCH, "off", 0, 0, NULL, "A switch."},
    {"COUNT", WEFT_SETTING_INTEGER, "4", 2, 100, NULL, "A bounded number."},
    {"SIZE", WEFT_SETTING_SIZE, "1024", 0, 0, "auto", "A size."},
    {"TIME", WEFT_SETTING_TIME, "1s", 0, 0, "never", "A time."},
    {"CHOICE", WEFT_SETTING_CHOICE, "red", 0, 0, "red,green,blue", "A choice."},
    {"LIST", WEFT_SETTING_LIST, "", 0, 0, NULL, "A list."},
    {"TEXT", WEFT_SETTING_TEXT, "", 0, 0, NULL, "A name."}};
enum { SETTING_COUNT = sizeof good_settings / sizeof *good_settings };

static int fault(const char *name) {
    const char *chosen = getenv("WEFT_TEST_FAULT");
    return chosen != NULL && strcmp(chosen, name) == 0;
}

static weft_status_t probe(void (*found)(void *, const char *), void *arg, weft_reason_t *reason) {
    if (fault("probe")) {
        snprintf(reason->text, sizeof reason->text, "the cable is unplugged");
        return WEFT_ERR_UNSUPPORTED;
    }
    if (!fault("no devices")) {
        found(arg, "card0:1");
        found(arg, "card0:2");
        found(arg, fault("not UTF-8") ? "wire\xff" : "Wire1");
    }
    return WEFT_OK;
}

/* Fails with what it was given as the reason, for the tests to read. */
static weft_status_t open_port(const weft_port_params_t *params, weft_port_t **port,
                               weft_reason_t *reason) {
    (void)port;
    FILE *text = fmemopen(reason->text, sizeof reason->text, "w");
    if (text == NULL) {
        return WEFT_ERR_NO_MEMORY;
    }
    fputs("given [", text);
    for (size_t i = 0; i < params->device_count; ++i) {
        fprintf(text, " %s", params->devices[i]);
    }
    fputs(" ]", text);
    for (size_t i = 0; i < SETTING_COUNT; ++i) {
        fprintf(text, " %llu/%s", (unsigned long long)params->settings[i].number,
                params->settings[i].text);
    }
    fclose(text);
    return WEFT_ERR_UNSUPPORTED;
}

/* No port ever opens, so nothing may call the rest of the table. */
#define NEVER_CALLED(call) .call = (__typeof__(((weft_plugin_t *)NULL)->call))abort

static const weft_plugin_t good_table = {.abi = WEFT_PLUGIN_ABI,
                                         .size = sizeof(weft_plugin_t),
                                         .name = "sample",
                                         .summary = "For tests",
                                         .priority = 50,
                                         .settings = good_settings,
                                         .setting_count = SETTING_COUNT,
                                         .probe = probe,
                                         .open = open_port,
                                         NEVER_CALLED(close),
                                         NEVER_CALLED(poll),
                                         NEVER_CALLED(arm),
                                         NEVER_CALLED(connect),
                                         NEVER_CALLED(retire),
                                         NEVER_CALLED(send)};

static void break_setting(weft_setting_t *setting) {
    if (fault("setting name")) {
        setting->name = NULL;
    } else if (fault("setting twice")) {
        setting->name = "SIZE";
    } else if (fault("setting type")) {
        setting->type = (weft_setting_type_t)99;
    } else if (fault("setting default")) {
        setting->default_value = "perhaps";
    } else if (fault("setting meaning")) {
        setting->meaning = NULL;
    } else if (fault("setting words")) {
        setting->type = WEFT_SETTING_CHOICE;
    }
}

static void break_table(weft_plugin_t *table) {
    if (fault("abi")) {
        table->abi = 7;
    } else if (fault("short")) {
        table->size = 16;
    } else if (fault("older")) {
        table->size = offsetof(weft_plugin_t, read);
        table->share = (__typeof__(table->share))abort;
    } else if (fault("name")) {
        table->name = "other";
    } else if (fault("call")) {
        table->send = NULL;
    } else if (fault("read alone")) {
        table->read = (__typeof__(table->read))abort;
    } else if (fault("abridge alone")) {
        table->abridge = (__typeof__(table->abridge))abort;
    } else if (fault("listen alone")) {
        table->listen = (__typeof__(table->listen))abort;
    } else if (fault("share alone")) {
        table->share = (__typeof__(table->share))abort;
    } else if (fault("settings")) {
        table->settings = NULL;
    }
}

WEFT_PLUGIN_ENTRY(sample) {
    static weft_setting_t settings[SETTING_COUNT];
    static struct {
        weft_plugin_t table;
        char newer_fields[64];
    } padded;
    memcpy(settings, good_settings, sizeof settings);
    padded.table = good_table;
    padded.table.settings = settings;
    if (fault("newer")) {
        padded.table.size = sizeof padded;
        memset(padded.newer_fields, 1, sizeof padded.newer_fields);
    }
    break_setting(&settings[0]);
    break_table(&padded.table);
    return fault("no table") ? NULL : &padded.table;
}
