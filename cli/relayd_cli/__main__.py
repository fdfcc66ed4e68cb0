from relayd_cli.entry import main

main()
