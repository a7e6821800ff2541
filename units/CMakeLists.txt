install(FILES
  karsa.service karsa.socket karsa-keyring.service karsa-keyring.socket karsa-privhelper.service karsa-privhelper.socket
  karsa-ingress.socket
  DESTINATION ${KARSA_UNIT_DIR})
install(FILES karsa.conf DESTINATION /etc/karsa)
install(FILES sysusers.conf DESTINATION lib/sysusers.d RENAME karsa.conf)
install(FILES tmpfiles.conf DESTINATION lib/tmpfiles.d RENAME karsa.conf)
