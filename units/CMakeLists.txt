install(FILES
  karsa.service karsa.socket karsa-keyring.service karsa-keyring.socket karsa-privhelper.service karsa-privhelper.socket
  DESTINATION ${KARSA_UNIT_DIR})
install(FILES karsa.conf DESTINATION /etc/karsa)
