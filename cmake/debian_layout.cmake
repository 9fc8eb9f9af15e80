# CPack runs this on the staged files. Debian's zsh does not look in /usr/share/zsh/site-functions.
set(zsh ${CPACK_TEMPORARY_DIRECTORY}/usr/share/zsh)
file(RENAME ${zsh}/site-functions ${zsh}/vendor-completions)

# Only the package puts the example in /etc, since only dpkg knows to keep an edited one.
file(COPY ${CPACK_TEMPORARY_DIRECTORY}/usr/share/flamefold/daemon.yaml
  DESTINATION ${CPACK_TEMPORARY_DIRECTORY}/etc/flamefold)
execute_process(COMMAND chmod 755 etc etc/flamefold WORKING_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY})
