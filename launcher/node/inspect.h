/* inspect WORD...: what the words of a command stand for on this host, with nothing run.
 *
 * Each line is "INDEX KEY VALUE", for the word at that index:
 *   readable yes, if it is the path of something that can be read
 *   program  its path, if it can be run
 *   needs    a library that it is linked with
 *   source   a line of the script that mentions Horovod
 *   horovod  an extension module of Horovod, if it is Python or its #! line names Python
 *   links    a library that the module is linked with
 *   symbol   GlooContext, if the module has that class
 */
#pragma once

int applet_inspect(char **words);
